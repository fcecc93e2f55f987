"""People's sessions, as the later stages read them from a store."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, codes, compact, encode, mask
from footfall.store.data import Data
from footfall.store.writer import Store


@dataclass(frozen=True)
class People:
    session_ids: Ints
    clients: Ints  # a code for each session's
    bounds: Ints  # where each session's views start, and the last one's end
    pages: Ints  # of each view, as a place among the pages that people saw
    url_ids: Ints  # of each of those pages
    urls: pa.Array
    safe_urls: pa.Array


@dataclass(frozen=True)
class Part:
    """Some of the sessions, which any thread or process can read."""

    data: Data
    sessions: str
    page_views: str

    def read(self, of_sessions: list[str], of_views: list[str]) -> tuple[pa.Table, pa.Table]:
        """These columns of people's sessions, and of their page views, session by session and in order."""
        sessions = self.data.read(self.sessions, list(dict.fromkeys([*of_sessions, "views", "robot"])))
        is_person = mask(sessions["robot"].is_null())
        views = self.data.read(self.page_views, of_views)
        views = views.filter(np.repeat(is_person, sessions["views"].to_numpy()))
        return sessions.select(of_sessions).filter(is_person), views


def parts_of(store: Store) -> list[Part]:
    """In the order of the sessions of `people_of`."""
    files = store.manifest.stages["visits"].tables
    pairs = zip(files.get("sessions", ()), files.get("page_views", ()), strict=True)
    return [Part(store.data, *it) for it in pairs]


def people_of(store: Store) -> People:
    if not (parts := parts_of(store)):
        none, texts = np.zeros(0, np.int32), pa.array([], pa.string())
        return People(none, none, np.zeros(1, int), none, none, texts, texts)
    read = [it.read(["session_id", "client", "views"], ["url_id"]) for it in parts]
    sessions, views = map(pa.concat_tables, zip(*read, strict=True))
    url_ids = views["url_id"].to_numpy()
    is_seen = np.bincount(url_ids) > 0
    urls = store.data.read_all(store.manifest.tables()["urls"]).take(np.flatnonzero(is_seen) - 1)
    names, masked = (urls[it].cast(pa.string()).combine_chunks() for it in ("url", "masked_url"))
    return People(
        session_ids=sessions["session_id"].to_numpy(),
        clients=codes(compact(encode(sessions["client"]))),
        bounds=np.concatenate([[0], sessions["views"].to_numpy().cumsum()]),
        pages=(is_seen.cumsum(dtype=np.int32) - 1)[url_ids],
        url_ids=urls["url_id"].to_numpy(),
        urls=names,
        safe_urls=pc.coalesce(masked, names),
    )
