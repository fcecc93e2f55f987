"""Take from a store the latest visits, and the pages that they or the site have."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, Mask, codes, encode, mask, order_by, partition, run_starts, spread
from footfall.job import Job
from footfall.recommend.pages import folder_of
from footfall.recommend.traffic import Traffic
from footfall.settings.values import is_address
from footfall.store.writer import Store
from footfall.visits.sample import STAND_IN, People

_MOST_VIEWS = 400_000
_MOST_PAGES = 30_000  # of those that were viewed, and again of the site's others
_BAD_OUTCOMES = ["missing", "failed", "refused", "forbidden", "elsewhere", "error page", "alike"]
_SITE = {"url": pa.string(), "title": pa.string(), "topic_id": pa.int32(), "noindex": pa.bool_()}


@dataclass(frozen=True)
class Gathered:
    traffic: Traffic
    started: Ints  # of each visit
    clients: Ints  # of each view
    urls: pa.Array
    titles: pa.Array
    is_withheld: Mask  # the site says that it is gone, or not to be listed
    profiles: list[tuple[int, str]]  # the number and name of each, from the traffic's profile 1


def gather(store: Store, people: People, job: Job) -> Gathered:
    first = int(np.searchsorted(people.bounds[:-1], people.bounds[-1] - _MOST_VIEWS))
    lengths, views = np.diff(people.bounds[first:]), people.pages[people.bounds[first] :]
    visit = np.repeat(np.arange(len(lengths)), lengths)
    counts = np.bincount(views, minlength=len(people.urls)) * mask(pc.equal(people.urls, people.safe_urls))
    viewed = people.urls.take(
        np.argsort(-counts, kind="stable")[: min(_MOST_PAGES, np.count_nonzero(counts))]
    )
    site = _read(store, "site_pages", _SITE)
    others = site["url"].filter(~mask(pc.is_in(site["url"], viewed)))[:_MOST_PAGES]
    names = {*viewed.to_pylist(), *others.to_pylist()}
    stand_ins = {it.partition("?")[0].rpartition("/")[0] + STAND_IN for it in names} | {STAND_IN}
    urls = pa.array(listed := sorted(names | stand_ins))
    places = {url: place for place, url in enumerate(listed)}

    # A page that is too rare or private to be named counts as an unknown page of its folder.
    page_of = pc.index_in(people.urls, urls).fill_null(-1).to_numpy().copy()
    unnamed = np.unique(views[page_of[views] < 0])
    page_of[unnamed] = [folder_of(it, places) for it in people.safe_urls.take(unnamed).to_pylist()]
    is_kept = run_starts(views, visit)  # a reload is no step
    profiles = _read(store, "profiles", {"profile_id": pa.int32(), "name": pa.string()})
    site = site.take(pc.index_in(urls, site["url"]))
    traffic = Traffic(
        np.append(0, np.bincount(visit[is_kept]).cumsum()),
        page_of[views[is_kept]],
        _profiles(store, people.session_ids[first:], profiles["profile_id"]),
        codes(encode(partition(urls, "/")[0])),
        np.array([folder_of(it, places) for it in listed], np.int32),
        site["topic_id"].fill_null(0).to_numpy(),
        *_links(store, urls),
    )
    is_withheld = mask(site["noindex"]).copy()
    is_withheld[page_of[_is_unreadable(store, people, job) & mask(pc.is_in(people.urls, viewed))]] = True
    clients = people.clients[first:][visit[is_kept]]
    titles = site["title"].combine_chunks()
    named = [(it["profile_id"], it["name"]) for it in profiles.to_pylist()]
    return Gathered(traffic, people.started[first:], clients, urls, titles, is_withheld, named)


def _read(store: Store, name: str, columns: dict[str, pa.DataType]) -> pa.Table:
    schema, files = pa.schema(columns), store.manifest.tables().get(name)
    return store.data.read_all(files, list(columns)).cast(schema) if files else schema.empty_table()


def _profiles(store: Store, session_ids: Ints, profile_ids: pa.ChunkedArray) -> Ints:
    found, wanted = np.zeros(len(session_ids), np.int32), pa.array(session_ids, pa.int64())
    for file in store.manifest.tables().get("assignments", ()):
        table = store.data.read(file)
        places = pc.index_in(table["session_id"].cast(pa.int64()), wanted)
        profile = pc.index_in(table["profile_id"].filter(places.is_valid()), profile_ids)
        found[places.drop_null().to_numpy()] = profile.to_numpy() + 1
    return found


def _links(store: Store, urls: pa.Array) -> tuple[Ints, Ints, Mask]:
    parts = [(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, bool))]
    for file in store.manifest.tables().get("links", ()):
        table = store.data.read(file)
        source, target = (
            spread(it, pc.index_in(it.dictionary, urls).fill_null(-1).to_numpy(), -1)
            for it in (encode(table["url"]), encode(table["target"]))
        )
        known = (source >= 0) & (target >= 0)
        parts.append((source[known], target[known], mask(table["in_text"])[known]))
    source, target, in_text = map(np.concatenate, zip(*parts, strict=True))
    order = order_by(source)
    return np.append(0, np.bincount(source, minlength=len(urls)).cumsum()), target[order], in_text[order]


def _is_unreadable(store: Store, people: People, job: Job) -> Mask:
    """The pages that the site would not give, where it gave most. A folder may be only part of it."""
    pages = _read(store, "pages", {"url_id": pa.int64(), "outcome": pa.string()})
    outcome = pages["outcome"].take(pc.index_in(people.url_ids.astype(np.int64), pages["url_id"]))
    is_bad, is_read = mask(pc.is_in(outcome, pa.array(_BAD_OUTCOMES))), mask(pc.equal(outcome, "read"))
    least = 1 if is_address(job.settings.site or "") else 9
    return is_bad & bool(people.views[is_read].sum() >= least * people.views[is_bad].sum())
