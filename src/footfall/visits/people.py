"""People's sessions, as the later stages read them from a store."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, numbers
from footfall.store.data import Data
from footfall.store.manifest import Stretch
from footfall.store.writer import Store


@dataclass(frozen=True)
class Part:
    """Some of the sessions, which any thread or process can read."""

    data: Data
    stretches: Sequence[Stretch]  # the one in which they end, after any others in which some began

    def read(self, of_sessions: list[str], of_views: list[str]) -> tuple[pa.Table, pa.Table]:
        """These columns of people's sessions, and of their page views, session by session and in order."""
        *earlier, own = (it.files for it in self.stretches)
        sessions = self._sessions(of_sessions)
        files = [*(it["carried_views"] for it in earlier if "carried_views" in it), own["page_views"]]
        return sessions.select(of_sessions), self._theirs(sessions, files, of_views).select(of_views)

    def errors(self) -> pa.Table:
        """The session_id, time, utc_offset and path of each failed page in or near a person's session."""
        files = [it.files["errors"] for it in self.stretches]
        return self._theirs(self._sessions([]), files, ["time", "utc_offset", "path"])

    def _sessions(self, names: list[str]) -> pa.Table:
        names = list(dict.fromkeys([*names, "session_id", "robot"]))
        sessions = self.data.read(self.stretches[-1].files["sessions"], names)
        return sessions.filter(sessions["robot"].is_null())

    def _theirs(self, sessions: pa.Table, files: list[str], names: list[str]) -> pa.Table:
        ids, names = numbers(sessions["session_id"]), list(dict.fromkeys(["session_id", *names]))
        tables = (self.data.read(it, names) for it in files)
        table = pa.concat_tables(it.filter(np.isin(it["session_id"], ids)) for it in tables).combine_chunks()
        owner = numbers(table["session_id"])
        return table if (owner[1:] >= owner[:-1]).all() else table.take(np.argsort(owner, kind="stable"))


def parts_of(store: Store) -> list[Part]:
    """A part for each stretch. Within one, sessions are in the order of their numbers."""
    stretches = store.manifest.stretches
    ends = [it.end for it in stretches]
    return [
        Part(store.data, stretches[bisect_right(ends, it.facts["reach"]) : place])
        for place, it in enumerate(stretches, 1)
    ]


def urls_of(store: Store, url_ids: Ints | None = None) -> pa.Table:
    """The url_id, url and safe_url of these pages, or of all, in the order of their numbers."""
    tables = store.manifest.tables()
    public = [numbers(store.data.read(it)["url_id"]) for it in tables.get("public_urls", ())]
    found = [pa.schema({"url_id": pa.int32(), "url": pa.string(), "safe_url": pa.string()}).empty_table()]
    for table in map(store.data.read, tables.get("urls", ())):
        table = table if url_ids is None else table.filter(np.isin(table["url_id"], url_ids))
        url, masked = (table[it].cast(pa.string()) for it in ("url", "masked_url"))
        safe = pc.if_else(np.isin(table["url_id"], public), url, pc.coalesce(masked, url))
        found.append(pa.table({"url_id": table["url_id"], "url": url, "safe_url": safe}))
    return pa.concat_tables(found).combine_chunks()
