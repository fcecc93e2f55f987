"""Read the recommender's training data from a store: the latest visits, their pages, and the site's links."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, broadcast, codes, encode, mask, order_by, run_starts, split_once
from footfall.job import Job
from footfall.privacy.names import masked_names
from footfall.recommend.inputs.mentions import mentions
from footfall.recommend.pages import titles_of
from footfall.recommend.ranker.core import IN_MENU, IN_TEXT, MENTION
from footfall.recommend.ranker.model import Traffic
from footfall.settings.values import is_address
from footfall.store.writer import Store
from footfall.urls import BUCKET, bucket_of, folders_of
from footfall.visits.sample import SessionSample

_MAX_VIEWS = 400_000  # the latest; a server counts its model from these whenever it loads
_MAX_PAGES = 30_000  # of those that were viewed, and again of the site's others
_MAX_SOURCES = 16  # of a page's links in one batch of pages, or menus would make millions
_READ_PER_BAD_VIEW = 9  # a folder that lacks more is taken to be only part of the site
_BAD_OUTCOMES = ["missing", "failed", "refused", "forbidden", "elsewhere", "error page", "alike"]
_SITE_COLUMNS = {"url": pa.string(), "title": pa.string(), "topic_id": pa.int32(), "noindex": pa.bool_()}
_Links: TypeAlias = tuple[Ints, Ints, Ints]  # sources, targets and kinds


@dataclass(frozen=True)
class Dataset:
    """The traffic, with the times, clients and names that the ranker itself never sees."""

    traffic: Traffic
    started: Ints  # of each visit
    clients: Ints  # of each view
    urls: pa.Array
    titles: list[str]
    is_public: Mask  # enough people saw it, in all of the store
    is_withheld: Mask  # the site says that it is gone, or not to be listed
    profiles: list[tuple[int, str]]  # the number and name of each, from the traffic's profile 1


def read_dataset(store: Store, sample: SessionSample, job: Job) -> Dataset:
    first = int(np.searchsorted(sample.bounds[:-1], sample.bounds[-1] - _MAX_VIEWS))
    lengths, views = np.diff(sample.bounds[first:]), sample.pages[sample.bounds[first] :]
    site = _read(store, "site_pages", _SITE_COLUMNS)
    urls = pa.array(names := _vocabulary(sample, views, site["url"]))
    page_ids = {url: page for page, url in enumerate(names)}
    site = site.take(pc.index_in(urls, site["url"]))
    titles = titles_of(names, site["title"].to_pylist())

    # A page that is too rare or private to be named counts as an unknown page of its folder.
    own_page = pc.index_in(sample.urls, urls).fill_null(-1).to_numpy()
    page_of, unnamed = own_page.copy(), np.unique(views[own_page[views] < 0])
    page_of[unnamed] = [
        page_ids[bucket_of(url, page_ids)] for url in sample.safe_urls.take(unnamed).to_pylist()
    ]
    visit = np.repeat(np.arange(len(lengths)), lengths)
    is_step = run_starts(views, visit)  # a reload is no step
    profiles = _read(store, "profiles", {"profile_id": pa.int32(), "name": pa.string()})
    traffic = Traffic(
        np.append(0, np.bincount(visit[is_step]).cumsum()),
        page_of[views[is_step]],
        _profiles(store, sample.session_ids[first:], profiles["profile_id"]),
        codes(encode(split_once(urls, "/")[0])),
        np.array([page_ids[bucket_of(url, page_ids)] for url in names], np.int32),
        site["topic_id"].fill_null(0).to_numpy(),
        *_by_source([*_links(store, urls), *_mentions(store, titles, sample, own_page)], len(urls)),
    )
    is_withheld = mask(site["noindex"]).copy()
    is_withheld[own_page[_is_unreadable(store, sample, job) & (own_page >= 0)]] = True
    clients = sample.clients[first:][visit[is_step]]
    named = [(row["profile_id"], row["name"]) for row in profiles.to_pylist()]
    is_public = mask(pc.is_in(urls, sample.urls.filter(sample.is_named)))
    return Dataset(traffic, sample.started[first:], clients, urls, titles, is_public, is_withheld, named)


def _vocabulary(sample: SessionSample, views: Ints, on_site: pa.ChunkedArray) -> list[str]:
    """The vocabulary: the most viewed pages with no secret, the site's others, and each folder's bucket."""
    counts = np.bincount(views, minlength=len(sample.urls))
    counts[mask(pc.not_equal(sample.urls, sample.safe_urls)) & mask(masked_names(sample.urls).is_valid())] = 0
    viewed = sample.urls.take(np.argsort(-counts, kind="stable")[: min(_MAX_PAGES, np.count_nonzero(counts))])
    others = on_site.filter(~mask(pc.is_in(on_site, viewed)))[:_MAX_PAGES]
    names = {*viewed.to_pylist(), *others.to_pylist()}
    parents = {url.partition("?")[0].rpartition("/")[0] for url in names}
    # A folder with only a front page and subfolders needs a bucket too.
    fronts = {folder for parent in parents for folder in folders_of(parent) if folder in names}
    return sorted({BUCKET, *names, *(folder + BUCKET for folder in parents | fronts)})


def _read(store: Store, name: str, types: dict[str, pa.DataType]) -> pa.Table:
    schema, files = pa.schema(types), store.manifest.tables().get(name)
    return store.data.read_all(files, list(types)).cast(schema) if files else schema.empty_table()


def _profiles(store: Store, session_ids: Ints, profile_ids: pa.ChunkedArray) -> Ints:
    """Each session's position in `profile_ids`, from 1, or 0 if it has no profile."""
    found, wanted = np.zeros(len(session_ids), np.int32), pa.array(session_ids, pa.int64())
    for file in store.manifest.tables().get("assignments", ()):
        table = store.data.read(file)
        rows = pc.index_in(table["session_id"].cast(pa.int64()), wanted)
        profile = pc.index_in(table["profile_id"].filter(rows.is_valid()), profile_ids)
        found[rows.drop_null().to_numpy()] = profile.to_numpy() + 1
    return found


def _links(store: Store, urls: pa.Array) -> Iterator[_Links]:
    for table in map(store.data.read, store.manifest.tables().get("links", ())):
        source, target = (
            broadcast(column, pc.index_in(column.dictionary, urls).fill_null(-1).to_numpy(), -1)
            for column in (encode(table["url"]), encode(table["target"]))
        )
        kinds = np.where(mask(table["in_text"]), np.int8(IN_TEXT), IN_MENU)
        rows = np.flatnonzero((source >= 0) & (target >= 0))
        key = 2 * target[rows] + kinds[rows]
        order = order_by(key)
        rows = rows[order[columns.run_positions(key[order]) < _MAX_SOURCES]]
        yield source[rows], target[rows], kinds[rows]


def _mentions(store: Store, titles: list[str], sample: SessionSample, own_page: Ints) -> Iterator[_Links]:
    def texts(file: str) -> tuple[Ints, pa.Array]:
        table = store.data.read(file, ["url_id", "text"])
        pages = own_page[sample.page_of[table["url_id"].to_numpy()]]
        is_kept = (pages >= 0) & mask(table["text"].is_valid())
        return pages[is_kept], table["text"].filter(is_kept).cast(pa.string()).combine_chunks()

    if files := store.manifest.tables().get("pages"):
        for source, target in mentions(pa.array(titles), map(texts, files)):
            yield source, target.astype(np.int32), np.full(len(source), MENTION, np.int8)


def _by_source(parts: list[_Links], count: int) -> tuple[Ints, Ints, Ints]:
    """Join the links into compressed sparse rows: bounds, targets and kinds."""
    none = np.zeros(0, np.int32)
    source, target, kinds = map(np.concatenate, zip((none, none, none.astype(np.int8)), *parts, strict=True))
    order = order_by(source)
    return np.append(0, np.bincount(source, minlength=count).cumsum()), target[order], kinds[order]


def _is_unreadable(store: Store, sample: SessionSample, job: Job) -> Mask:
    """The pages that could not be read from the site, provided that most views are of pages that could."""
    pages = _read(store, "pages", {"url_id": pa.int64(), "outcome": pa.string()})
    outcome = pages["outcome"].take(pc.index_in(sample.url_ids.astype(np.int64), pages["url_id"]))
    is_bad, is_read = mask(pc.is_in(outcome, pa.array(_BAD_OUTCOMES))), mask(pc.equal(outcome, "read"))
    least = 1 if is_address(job.settings.site or "") else _READ_PER_BAD_VIEW
    return is_bad & bool(sample.views[is_read].sum() >= least * sample.views[is_bad].sum())
