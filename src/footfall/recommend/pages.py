"""How a page is shown: its title, the address to link to, and its place among the folders."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from footfall.visits.pages import INDEX
from footfall.visits.sample import STAND_IN

_LONGEST_TITLE = 120
_SITE_NAME = re.compile(r"\s[-|·—–»:]{1,2}\s(?!.*\s[-|·—–»:]{1,2}\s).+$")  # noqa: RUF001
_IN_PATH = "/%:@!$&'()*+,;="


def folders_of(url: str) -> Iterator[str]:
    """The page as a folder, and then each folder above it. The root is its host, or empty."""
    folder = url.partition("?")[0].rstrip("/")
    yield folder
    while "/" in folder:
        folder = folder.rpartition("/")[0]
        yield folder


def folder_of(url: str, places: Mapping[str, int]) -> int:
    """The place of the stand-in for the page's deepest folder that has one."""
    return next(
        (places[it + STAND_IN] for it in folders_of(url) if it + STAND_IN in places), places[STAND_IN]
    )


def href_of(url: str, served: str | None) -> str:
    """A path on the page's own host. Of the spelling that was served, only a folder's ending is taken."""
    path, mark, query = url[url.find("/") :].partition("?")
    stem = path.rstrip("/")
    if served and served != path and served.startswith(stem):
        ending = served[len(stem) :]
        path = stem + ending if ending == "/" or re.fullmatch(INDEX, ending) else path
    href = quote("/" + path.lstrip("/"), _IN_PATH) + mark + quote(query, "=&%+/:,")
    return re.sub(r"%(?![\dA-F]{2})", "%25", href) if "%" in href else href


def titles_of(urls: Sequence[str], read: Sequence[str | None]) -> list[str]:
    """The titles that were read, less the site's name that ends most of them, or else made from the names."""
    endings = Counter(found[0] for it in read if it and (found := _SITE_NAME.search(it)))
    ending, count = next(iter(endings.most_common(1)), ("", 0))
    ending *= count > max(2, sum(map(bool, read)) / 2)
    titles = (
        title.removesuffix(ending) if title else _made_up(url) for url, title in zip(urls, read, strict=True)
    )
    return [it if len(it) <= _LONGEST_TITLE else it[: _LONGEST_TITLE - 1] + "…" for it in titles]


def _made_up(url: str) -> str:
    path = url[url.find("/") :]
    words = re.sub(r"[-_+]+", " ", re.sub(r"\.(s?html?|php|aspx?|jsp)$", "", path.rpartition("/")[2])).strip()
    if "?" in path or not any(map(str.isalpha, words)):
        return "Home" if path == "/" else path
    return words[0].upper() + words[1:]
