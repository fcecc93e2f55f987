"""Read pages in batches, and keep them in the store. Only a few facts of each come back to the driver."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol
from urllib.parse import urljoin, urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from footfall.job import Job
from footfall.settings.values import is_address
from footfall.store.data import Data
from footfall.store.manifest import PAGE_CACHE
from footfall.topics.pages import boilerplate, links
from footfall.topics.pages.fetched import Fetched
from footfall.topics.pages.folder import Folder
from footfall.topics.pages.parser import Parser

_MOST_LIVE, _MOST_IN_FOLDER = 2000, 100_000  # pages, unless --max-pages says otherwise
_LIVE_BATCH, BATCH = 50, 250  # pages in a file of the cache; a slow site shows progress more often
BATCH_BYTES = 100 << 20  # if all its pages are long
WORTH_PROCESSES = 8000  # pages; each process takes half a second to start
_BYTES_PER_PROCESS = 400 << 20  # an interpreter, the libraries and one batch
_PAGE = pa.schema(
    {
        **dict.fromkeys(("url", "outcome", "title", "text", "language", "validator", "base"), pa.string()),
        "headings": pa.string(),
        "noindex": pa.bool_(),
        "hrefs": pa.list_(pa.string()),
        "in_text": pa.list_(pa.bool_()),
    }
)


class Source(Protocol):
    def fetch(self, url: str, validator: str | None) -> Fetched: ...


@dataclass(frozen=True)
class Page:
    url: str
    outcome: str
    title: str = ""
    text: str = ""
    language: str = ""
    validator: str | None = None
    base: str = ""  # the address that its links start from
    noindex: bool = False
    hrefs: Sequence[str] = ()
    in_text: Sequence[bool] = ()
    headings: str = ""
    is_listed: bool = True  # else it may be private, and is not quoted; this is not stored


@dataclass(frozen=True)
class Batch:
    """Pages that were read together, and lie in one file of the cache."""

    file: str
    urls: list[str]
    fingerprints: list[boilerplate.Fingerprint]
    linked: pa.Table  # as `links.counted` gives it


@dataclass
class Reader:
    """Reads from the source while its allowance of pages lasts, and else from the cache."""

    data: Data
    job: Job
    cached: dict[str, str]  # the file of each page that has yet to be carried over
    source: Source | None = None
    allowance: int = 0
    warnings: list[str] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)  # paths that a live site has with a final slash

    @property
    def is_live(self) -> bool:
        return self.source is not None and not isinstance(self.source, Folder)

    def read(self, urls: Sequence[str]) -> list[Batch]:
        """Read pages into new files of the cache. `urls` has the most wanted first."""
        fetched, rest = list(urls[: self.allowance]), urls[self.allowance :]
        self.allowance -= len(fetched)
        # In order of name, a batch finds its earlier pages in few files. A live site may stop us part way.
        is_live = self.is_live
        ordered, size = (fetched, _LIVE_BATCH) if is_live else (sorted(fetched), BATCH)
        tasks = list(self._tasks(ordered, self.source, size))
        tasks += self._tasks(sorted(self.cached.keys() & rest), None, BATCH)
        batches = list[Batch]()
        with _in_processes(self.job, not is_live and len(fetched) >= WORTH_PROCESSES) as job:
            read = map(_read_batch, tasks) if is_live else job.distribute(_read_batch, tasks, BATCH_BYTES)
            for batch in read:
                batches.append(batch)
                job.progress.reach(len(batches) / len(tasks))
        return batches

    def carry_over(self) -> list[str]:
        """Keep the cached pages that this run has not asked for. Returns their files."""
        self.allowance = 0
        return [batch.file for batch in self.read(list(self.cached))]

    def _tasks(self, urls: list[str], source: Source | None, size: int) -> Iterator["_Task"]:
        for at in range(0, len(urls), size):
            some = urls[at : at + size]
            yield _Task(self.data, source, some, {self.cached.pop(url) for url in some if url in self.cached})


@contextmanager
def reading(
    data: Data, cache: Sequence[str], hosts: Sequence[str], unlabelled: str | None, job: Job
) -> Iterator[Reader]:
    """Open a reader on --site. `hosts` are those in the names of pages, busiest first."""
    site, most = job.settings.site, job.settings.max_pages
    cached = {url: file for file in cache for url in data.read(file, ["url"])["url"].to_pylist()}
    if site is None or not hosts:
        yield Reader(data, job, cached)
    elif not is_address(site):
        yield Reader(data, job, cached, Folder(Path(site), hosts, unlabelled), most or _MOST_IN_FOLDER)
    else:
        from footfall.topics.pages.live import LiveSite

        with LiveSite(site, hosts, job.settings.fetch_rate) as live:
            yield (reader := Reader(data, job, cached, live, most or _MOST_LIVE, folders=live.folders))
        reader.warnings += live.warnings()


@contextmanager
def _in_processes(job: Job, is_wanted: bool) -> Iterator[Job]:
    """A job with a process pool, since parsing holds the GIL. loky's never reruns the user's script."""
    count = min(job.settings.thread_count, job.settings.memory_limit // _BYTES_PER_PROCESS)
    if job.executor or not is_wanted or count < 2:
        yield job
        return
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count)
    try:
        yield replace(job, executor=pool)
    finally:
        pool.shutdown(kill_workers=True)


@dataclass(frozen=True)
class _Task:
    data: Data
    source: Source | None
    urls: list[str]
    files: set[str]  # where the cache has any of them


def _read_batch(task: _Task) -> Batch:
    known = {page.url: page for file in task.files for page in _stored(task.data, file, task.urls)}
    pages = read_pages(task.urls, task.source, known) if task.source else [known[url] for url in task.urls]
    table = pa.Table.from_pylist([vars(page) for page in pages], _PAGE)
    fingerprints = [boilerplate.fingerprint(page.outcome, page.title, page.text) for page in pages]
    return Batch(task.data.write(PAGE_CACHE, table), task.urls, fingerprints, links.counted(table))


def texts(task: tuple[Data, str, Sequence[str]]) -> list[Page]:
    return _stored(*task, ["url", "outcome", "title", "text", "language", "headings"])


def _stored(data: Data, file: str, urls: Sequence[str], columns: list[str] | None = None) -> list[Page]:
    """Those of the named pages that one file of the cache has."""
    table = data.read(file, columns)
    table = table.cast(pa.schema(map(_PAGE.field, table.column_names)))
    return [Page(**row) for row in table.filter(pc.is_in(table["url"], pa.array(urls))).to_pylist()]


def read_pages(urls: Sequence[str], source: Source, known: Mapping[str, Page]) -> list[Page]:
    """Fetch and parse pages. A `known` copy serves if the page is unchanged or cannot be fetched."""
    with Parser() as parser:
        return [_read_page(url, source, known.get(url), parser) for url in urls]


def _read_page(url: str, source: Source, known: Page | None, parser: Parser) -> Page:
    fetched = source.fetch(url, known.validator if known else None)
    if known and (
        fetched.outcome == "unchanged" or (known.text and fetched.outcome in ("failed", "not tried"))
    ):
        return known
    if fetched.outcome != "read":
        return Page(url, fetched.outcome)
    if (found := parser.parse(fetched)) is None:
        return Page(url, "failed")
    base = f"http://{url.partition('/')[0]}{fetched.path}"
    with suppress(ValueError):  # a browser too passes over a <base> that is no address
        base = urljoin(base, found.base.strip())
    return Page(
        url,
        "read",
        found.title,
        found.text,
        found.language,
        fetched.validator,
        base,
        found.noindex or fetched.noindex,
        list(found.links),
        list(found.links.values()),
        found.headings,
    )


def host_of(site: str | None) -> list[str]:
    return [urlsplit(site).hostname or ""] if site and is_address(site) else []


def source_of(site: str | None) -> str:
    """A digest of where the pages come from. An address may hold a password, which is never stored."""
    if not site:
        return ""
    location = site if is_address(site) else str(Path(site).expanduser().resolve())
    return hashlib.blake2b(re.sub("//[^/]*@", "//", location).rstrip("/").encode(), digest_size=8).hexdigest()
