"""Read people's sessions from a store, partition by partition, for the models."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, Mask, arrays, broadcast, encode, mask, numbers, run_starts
from footfall.store.data import Data
from footfall.store.manifest import Partition
from footfall.store.selection import EVERYTHING, Selection
from footfall.store.writer import Store
from footfall.urls import labels, sites_of, sites_of_pages


@dataclass(frozen=True)
class Part:
    """The selected sessions by people that end in one partition. Any thread or process can read them."""

    data: Data
    partitions: Sequence[Partition]  # the one in which they end, after any others in which some began
    selection: Selection
    default_site: str | None
    selected_url_ids: Ints | None  # if the selection names sites
    selected_session_ids: Ints | None  # if it has conditions

    def read(self, of_sessions: list[str], of_views: list[str]) -> tuple[pa.Table, pa.Table]:
        """These columns of the sessions, and of their page views, session by session and in order."""
        *earlier, own = (partition.derived for partition in self.partitions)
        files = [
            *(tables["carried_views"] for tables in earlier if "carried_views" in tables),
            own["page_views"],
        ]
        sessions = self._sessions(of_sessions)
        views = self._theirs(
            sessions, files, of_views + (["time", "url_id"] if self.selection.cuts_sessions else [])
        )
        if self.selection.cuts_sessions:
            sessions, views = self._narrowed(sessions, views)
        return sessions.select(of_sessions), views.select(of_views)

    def errors(self) -> pa.Table:
        """The session_id, time, utc_offset and path of each page that failed in one of the sessions."""
        files = [partition.derived["errors"] for partition in self.partitions]
        errors = self._theirs(self._sessions([]), files, ["time", "utc_offset", "host", "path"])
        is_kept = self._in_period(errors)
        if self.selection.sites:
            host, sites = encode(errors["host"]), self.selection.sites
            is_chosen = _are_among(sites_of(host.dictionary), sites, self.default_site)
            is_kept &= broadcast(host, is_chosen, self.default_site in sites)
        return errors.filter(is_kept)

    def _sessions(self, names: list[str]) -> pa.Table:
        names = list(dict.fromkeys([*names, "session_id", "robot"]))
        sessions = self.data.read(self.partitions[-1].derived["sessions"], names)
        if self.selected_session_ids is not None:
            sessions = sessions.filter(np.isin(sessions["session_id"], self.selected_session_ids))
        return sessions.filter(sessions["robot"].is_null())

    def _theirs(self, sessions: pa.Table, files: list[str], names: list[str]) -> pa.Table:
        ids, names = numbers(sessions["session_id"]), list(dict.fromkeys(["session_id", *names]))
        tables = (self.data.read(file, names) for file in files)
        table = pa.concat_tables(
            some.filter(np.isin(some["session_id"], ids)) for some in tables
        ).combine_chunks()
        owner = numbers(table["session_id"])
        return table if (owner[1:] >= owner[:-1]).all() else table.take(np.argsort(owner, kind="stable"))

    def _in_period(self, table: pa.Table) -> Mask:
        times = numbers(table["time"])
        return (times >= self.selection.start) & (times < self.selection.end)

    def _narrowed(self, sessions: pa.Table, views: pa.Table) -> tuple[pa.Table, pa.Table]:
        """Do to these tables what `Selection.narrow` does in SQL."""
        is_kept = self._in_period(views)
        if self.selected_url_ids is not None:
            is_kept &= np.isin(views["url_id"], self.selected_url_ids)
        views = views.filter(is_kept)
        owner = numbers(views["session_id"])
        starts = np.flatnonzero(run_starts(owner))
        changes = {
            "started": views["time"].take(starts),
            "views": np.diff(starts, append=len(views)).astype(np.int32),
        }
        return pa.table(arrays(sessions.filter(np.isin(sessions["session_id"], owner))) | changes), views


def _are_among(found: pa.Array, sites: Sequence[str], default: str | None) -> Mask:
    return mask(pc.is_in(pc.coalesce(found, pa.scalar(default, pa.string())), pa.array(sites, pa.string())))


def parts_of(store: Store, selection: Selection = EVERYTHING) -> list[Part]:
    """A part for each partition. Within one, sessions are in the order of their numbers."""
    partitions, sites, url_ids = store.manifest.partitions, store.manifest.sessions.sites, None
    if selection.sites:
        urls = urls_of(store)
        page_sites = sites_of_pages(urls["url"].combine_chunks())
        url_ids = numbers(urls["url_id"])[_are_among(page_sites, selection.sites, sites.unlabelled)]
    session_ids = None
    if selection.where:
        from footfall.store.query import connect

        with connect(store.folder, store.manifest, selection=selection) as database:
            session_ids = numbers(database.sql("select session_id from sessions").to_arrow_table()[0])
    ends = [partition.end for partition in partitions]
    return [
        Part(
            store.data,
            partitions[bisect_right(ends, own.first_session_start) : count],
            selection,
            sites.default,
            url_ids,
            session_ids,
        )
        for count, own in enumerate(partitions, 1)
    ]


def urls_of(store: Store) -> pa.Table:
    """The url_id, url and safe_url of every page, in the order of their numbers."""
    tables, sites = store.manifest.tables(), store.manifest.sessions.sites
    if not tables.get("urls"):
        return pa.schema({"url_id": pa.int32(), "url": pa.string(), "safe_url": pa.string()}).empty_table()
    table = store.data.read_all(tables["urls"])
    url, masked = (table[name].cast(pa.string()).combine_chunks() for name in ("url", "masked_url"))
    safe = pc.coalesce(masked, url)
    for named in map(store.data.read, tables.get("safe_urls", ())):
        own = named["safe_url"].cast(pa.string()).take(pc.index_in(table["url_id"], named["url_id"]))
        safe = pc.coalesce(own.combine_chunks(), safe)
    found = {"url_id": table["url_id"], "url": labels(url, sites), "safe_url": labels(safe, sites)}
    return pa.table(found).combine_chunks()
