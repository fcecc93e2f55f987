"""The sessions and pages that models are fitted on: everyone's on most logs, and never more than a bound.

Which sessions are drawn follows from their content, so no seed or order of work decides it.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import (
    Floats,
    Ints,
    Mask,
    codes,
    compact,
    compacted,
    encode,
    from_codes,
    hash_rows,
    join,
    mask,
    numbers,
    take_runs,
    totals,
)
from footfall.job import Job
from footfall.privacy.names import masked_names
from footfall.store.selection import Selection
from footfall.store.writer import Store
from footfall.urls import BUCKET, DEEPEST_BUCKET, buckets_of, prefixes
from footfall.visits.reader import Part, parts_of, urls_of

MOST_VIEWS = 2_500_000
MOST_PAGES = 125_000
LONGEST_SESSION = 2000  # of a longer one, the sample has the start
PART_BYTES = 250 << 20  # that a task needs for one part
_FIXED_BYTES, _FULL_BYTES = 550 << 20, 1400 << 20  # that fitting takes in any case, and more at full size
LEAST_FOLDER = 1 / 2000  # of all views
_SLICE = 250_000  # rare pages in one task
_TYPICAL_VIEWS = 50_000  # that show which folders are busy


@dataclass(frozen=True)
class SampledPart:
    """What the sample has of one part."""

    part: Part
    is_drawn: Mask  # for each of the part's sessions by people
    places: Ints  # of the drawn ones, in the sample

    def read(self, of_sessions: list[str], of_views: list[str]) -> tuple[pa.Table, pa.Table]:
        """As `Part.read`. `of_sessions` must have `views`."""
        return _cut(*self.part.read(of_sessions, of_views), self.is_drawn)


@dataclass(frozen=True)
class SessionSample:
    """The sample: sessions in the order of their starts, and pages in the order of their names."""

    session_ids: Ints
    started: Ints  # microseconds since 1970, UTC
    clients: Ints  # a code for each session's address, which is the same throughout an IPv6 /64
    bounds: Ints  # where each session's views start, and the last one's end
    pages: Ints  # of each view
    url_ids: Ints  # of each page, and 0 for a bucket
    urls: pa.Array
    safe_urls: pa.Array
    page_of: Ints  # for each url_id, or -1 if no person viewed it
    views: Floats  # of each page, in all sessions
    draws: list[SampledPart]
    selection: Selection

    @property
    def is_named(self) -> Mask:
        """Which pages may be shown under their own names: they are neither masked nor a bucket."""
        return (self.url_ids > 0) & mask(pc.equal(self.urls, self.safe_urls))

    @property
    def is_readable(self) -> Mask:
        """Which pages may be fetched: those that are named, or have nothing like a secret in their name."""
        return self.is_named | ((self.url_ids > 0) & mask(masked_names(self.urls).is_null()))

    @property
    def share(self) -> float:
        """Of all page views by people, those that the sample has."""
        return len(self.pages) / float(self.views.sum()) if len(self.pages) else 1.0


def sample_room(job: Job) -> float:
    """The share of its full size that a sample may have within the memory limit."""
    return float(np.clip((job.settings.memory_limit - _FIXED_BYTES) / _FULL_BYTES, 0.1, 1))


def sample_sessions(store: Store, job: Job, selection: Selection) -> SessionSample:
    if not (parts := parts_of(store, selection)):
        none, texts = np.zeros(0, np.int32), pa.array([], pa.string())
        return SessionSample(
            none, none, none, np.zeros(1, int), none, none, texts, texts, none, np.zeros(0), [], selection
        )
    views, size = np.zeros(0, np.int64), 0
    for url_ids, counts, kept in job.distribute(_count_views, parts, PART_BYTES):
        views = np.pad(views, (0, max(0, url_ids.max(initial=0) + 1 - len(views))))
        views[url_ids] += counts
        size += kept
    room = sample_room(job)
    named, page_of = _pages(urls_of(store), views, round(room * MOST_PAGES), job)
    share = room * MOST_VIEWS / max(1, size)
    masks, tables, url_ids = zip(
        *job.distribute(_draw, ((part, share) for part in parts), PART_BYTES), strict=True
    )

    sessions = pa.concat_tables(tables)
    order = np.lexsort([sessions[name].to_numpy() for name in ("session_id", "started")])
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    places_by_part = np.split(places, np.cumsum(list(map(len, tables)))[:-1])
    bounds = np.append(0, sessions["views"].to_numpy().cumsum())
    bounds, pages = take_runs(bounds, page_of[np.concatenate(url_ids)], order)
    return SessionSample(
        session_ids=sessions["session_id"].to_numpy()[order],
        started=numbers(sessions["started"])[order],
        clients=codes(encode(sessions["address_key"]))[order],
        bounds=bounds,
        pages=pages,
        url_ids=named["url_id"].to_numpy(),
        urls=named["url"].combine_chunks(),
        safe_urls=named["safe_url"].combine_chunks(),
        page_of=page_of,
        views=totals(page_of + 1, views, len(named) + 1)[1:],
        draws=[SampledPart(*fields) for fields in zip(parts, masks, places_by_part, strict=True)],
        selection=selection,
    )


def _count_views(part: Part) -> tuple[Ints, Ints, int]:
    """The pages that a part has, their views, and how many views a sample can take from it."""
    sessions, views = part.read(["views"], ["url_id"])
    counts = np.bincount(views["url_id"].to_numpy())
    url_ids = np.flatnonzero(counts)
    return url_ids, counts[url_ids], int(np.minimum(sessions["views"].to_numpy(), LONGEST_SESSION).sum())


def _draw(task: tuple[Part, float]) -> tuple[Mask, pa.Table, Ints]:
    part, share = task
    sessions, views = part.read(["session_id", "client", "address_key", "started", "views"], ["url_id"])
    is_drawn = np.ones(len(sessions), bool)
    if share < 1:
        hashes = hash_rows(encode(sessions["client"]), sessions["started"])
        is_drawn = hashes.view(np.uint64) / 2.0**64 < share
    sessions, views = _cut(sessions, views, is_drawn)
    return is_drawn, compacted(sessions), views["url_id"].to_numpy()


def _cut(sessions: pa.Table, views: pa.Table, is_drawn: Mask) -> tuple[pa.Table, pa.Table]:
    lengths = sessions["views"].to_numpy()
    kept = np.minimum(lengths, LONGEST_SESSION) * is_drawn
    if np.array_equal(kept, lengths):
        return sessions, views
    is_kept = np.repeat(np.tile([True, False], len(kept)), np.column_stack([kept, lengths - kept]).ravel())
    sessions = sessions.drop_columns("views").append_column("views", [kept])
    return sessions.filter(is_drawn), views.filter(is_kept)


def _pages(urls: pa.Table, views: Ints, most: int, job: Job) -> tuple[pa.Table, Ints]:
    """The most viewed pages, with buckets for the rest, and the page of each url_id."""
    seen = np.flatnonzero(views)
    kept = np.sort(seen[np.argsort(-views[seen], kind="stable")[:most]])
    page_of = np.full(len(views), -1, np.int32)
    if len(kept) < len(seen):
        kept = kept[~mask(pc.ends_with(urls["url"].take(kept - 1), BUCKET))]
    named, rare = urls.take(kept - 1), np.setdiff1d(seen, kept, assume_unique=True)
    page_of[kept] = np.arange(len(kept))
    if len(rare):
        typical = views.cumsum().searchsorted(np.linspace(1, views.sum(), _TYPICAL_VIEWS))
        names = _busy_buckets(urls["safe_url"].take(typical - 1).combine_chunks())
        slices = (urls["safe_url"].take(rare[at : at + _SLICE] - 1) for at in range(0, len(rare), _SLICE))
        found = np.concatenate(list(job.map(lambda some: buckets_of(some.combine_chunks(), names), slices)))
        used = compact(from_codes(found, names))
        page_of[rare] = len(kept) + codes(used)
        more = [np.zeros(len(used.dictionary), np.int32), used.dictionary, used.dictionary]
        named = pa.concat_tables([named, pa.table(more, schema=named.schema)])
    order = pc.sort_indices(named["url"]).to_numpy()
    return named.take(order), np.append(np.argsort(order), -1).astype(np.int32)[page_of]


def _busy_buckets(urls: pa.Array) -> pa.Array:
    """The buckets of the root and of each folder that has a fair share of these page views."""
    busy = [pa.array([BUCKET])]
    for depth in range(DEEPEST_BUCKET + 1):
        folder = prefixes(urls, depth)
        views = totals(codes(folder) + 1)[1:]
        is_busy = (views >= LEAST_FOLDER * len(urls)) & ~mask(pc.ends_with(folder.dictionary, "…"))
        busy.append(join(folder.dictionary.filter(is_busy), BUCKET))
    return pc.unique(pa.concat_arrays(busy))
