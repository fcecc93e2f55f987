"""Give each page one name."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, codes, elementwise, group, join, matches, replace_where
from footfall.logs.parsing import addresses
from footfall.logs.parsing.escapes import percents
from footfall.settings import Settings
from footfall.urls import INDEX, sites_of
from footfall.visits.hash_index import HashIndex
from footfall.visits.pages.parameters import PageRequests, learn, reduced_queries, selecting_queries

_SESSION_IN_PATH = r"(?i);(jsessionid|sid|phpsessid|sessionid)=[^/]*|/\(([a-z]\(\w+\))+\)"


@dataclass(frozen=True)
class Targets:
    """What was asked for, less what can be no part of a name."""

    table: pa.Table  # each distinct site, path and query, with its views and whether its server ignores case
    of_view: Ints  # a row of that
    page: Ints  # a code for each view's page, to go by these requests alone
    decisions: pa.Table


def find_targets(
    site: pa.DictionaryArray, ignores_case: pa.Array, requests: PageRequests, settings: Settings
) -> Targets:
    path = columns.recode(requests.path, _tidy(requests.path.dictionary))
    query, reduced, decisions = learn(replace(requests, path=path), settings.parameters)
    of_view, rows = group(codes(path), codes(query), codes(site), columns.mask(ignores_case).astype(np.int8))
    table = pa.table({"site": site, "path": path, "query": query, "ignores_case": ignores_case}).take(rows)
    path = path.take(rows)
    if (is_index := matches(path.dictionary, INDEX)).any():
        path = columns.recode(path, replace_where(path.dictionary, is_index, _folder))
    if (is_folded := columns.mask(table["ignores_case"])).any():
        path = columns.choose(is_folded, columns.recode(path, pc.utf8_lower(path.dictionary)), path)
    page, _ = group(codes(path), codes(reduced)[rows], codes(site)[rows])
    return Targets(
        table.append_column("views", pa.array(np.bincount(of_view))), of_view, page[of_view], decisions
    )


def page_names(
    targets: pa.Table, decisions: pa.Table, prior: HashIndex, default_site: str | None, settings: Settings
) -> pa.Array:
    """The stored name of each target's page. It starts with the site, unless that is the default one."""
    site, path, query, ignores_case, views = columns.arrays(targets).values()
    paths, queries = (
        path.cast(pa.string()),
        selecting_queries(path, query.cast(pa.string()), decisions, prior),
    )
    ending, is_index = join("?", queries).fill_null(""), matches(path, INDEX)
    names = join(replace_where(paths, is_index, _folder), ending)
    if (is_index & columns.mask(queries.is_valid())).any() or ignores_case.true_count:
        # /?id=7 and /index.php?id=7 are one page, as /a and /A are to IIS. It goes by its commonest spelling.
        spelled = pc.if_else(queries.is_valid(), join(paths, ending), names)
        names = replace_where(names, columns.mask(ignores_case), _folded)
        names = join(site.cast(pa.string()).fill_null(default_site or ""), names)
        spelling = codes(columns.encode(spelled))
        ranked = pa.table(
            {
                "name": names,
                "views": columns.totals(spelling, np.asarray(views))[spelling],
                "spelled": spelled,
            }
        )
        ranked = ranked.sort_by([("views", "descending"), ("spelled", "ascending")]).combine_chunks()
        names = ranked["spelled"].take(pc.index_in(names, ranked["name"])).combine_chunks()
    names = _aliased(names, settings.aliases)
    return join(columns.blank_to_null(site.cast(pa.string()), (default_site or "",)).fill_null(""), names)


def identities(names: pa.Array, ignores_case: bool) -> Ints:
    """A hash for each name, which is the same for each spelling of a page."""
    names = _folded(names) if ignores_case else names
    ending = rf"(?:{INDEX.removesuffix('$')}|/)\?"
    is_spelled = matches(names, ending) if columns.any_has(names, "?") else np.zeros(len(names), bool)
    return columns.hash_rows(
        replace_where(
            names, is_spelled, lambda some: pc.replace_substring_regex(some, f"^([^?]*?){ending}", r"\1?")
        )
    )


def _folded(names: pa.Array) -> pa.Array:
    """The names with their paths in lower case. A query is the application's to read, and stays."""
    path, query = columns.split_once(names, "?")
    return join(pc.utf8_lower(path), join("?", query).fill_null(""))


def _tidy(paths: pa.Array) -> pa.Array:
    def tidy(some: pa.Array) -> pa.Array:
        some = pc.replace_substring_regex(some, _SESSION_IN_PATH, "")
        some = pc.replace_substring(pc.replace_substring_regex(some, "//+", "/"), "?", "%3F")
        return replace_where(some, matches(some, r"/\.\.?(/|$)"), elementwise(posixpath.normpath))

    paths = replace_where(paths, matches(paths, r"[;(?]|//|/\."), tidy)
    paths = replace_where(
        paths, ~columns.mask(pc.string_is_ascii(paths)), lambda some: pc.utf8_normalize(some, "NFC")
    )
    return _without_slash(paths)


def _without_slash(paths: pa.Array) -> pa.Array:
    return pc.utf8_rpad(pc.ascii_rtrim(paths, "/"), 1, "/")


def _folder(paths: pa.Array) -> pa.Array:
    return _without_slash(pc.replace_substring_regex(paths, INDEX, ""))


def _aliased(names: pa.Array, aliases: Mapping[str, str]) -> pa.Array:
    """Each name is renamed once: by its own alias, or else by the longest prefix that has one."""
    if not aliases:
        return names

    def as_name(written: list[str]) -> pa.Array:
        return _folder(_tidy(percents(pa.array(written, pa.string()), keep=b"/")))

    exact = [old for old in aliases if not old.endswith("*")]
    renamed = as_name([aliases[old] for old in exact]).take(pc.index_in(names, as_name(exact)))
    for old in sorted(aliases.keys() - exact, key=lambda old: (-len(old), old)):
        new, prefix = aliases[old], percents(pa.array([old[:-1]]), keep=b"/")[0].as_py()
        with_slash = join(names, "/")  # so that /old/* covers /old itself
        rest = pc.utf8_slice_codeunits(with_slash, len(prefix))
        moved = _without_slash(join(new[:-1], rest)) if new.endswith("*") else as_name([new])[0]
        renamed = pc.coalesce(
            renamed, pc.if_else(pc.starts_with(with_slash, prefix), moved, columns.NULL_TEXT)
        )
    return pc.coalesce(renamed, names)


def names_among(urls: pa.Array, known: pa.Array, settings: Settings) -> pa.Array:
    """The name that each URL would have had in the log that gave the known names."""
    address, query = columns.split_once(columns.split_once(urls, "#")[0], "?")
    host, path = columns.split_once(pc.replace_substring_regex(address, r"^\w+://", ""), "/")
    path = _tidy(percents(join("/", path.fill_null("")), keep=b"/"))
    ending = join("?", reduced_queries(query, columns.split_once(known, "?")[1].drop_null()))
    folder = _folder(path)
    paths = path, folder, join(pc.ascii_rtrim(folder, "/"), "/index.php")
    spellings = [_aliased(name, settings.aliases) for name in (*(join(one, ending) for one in paths), folder)]
    host = addresses.hosts(host)  # a store of format 1 has it in names as it was logged
    with_site = [join(site, name) for site in (sites_of(host), host) for name in spellings]
    found = (known.take(pc.index_in(name, known)) for name in (*with_site, *spellings))
    return pc.coalesce(*found, spellings[-1])
