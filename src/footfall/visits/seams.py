"""Join the sessions that go on from one stretch into the next."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, Mask, compacted, mask, numbers


@dataclass(frozen=True)
class Seam:
    """What a stretch must know to finish its sessions."""

    first_id: int  # of the sessions that begin in it
    edges: Ints  # the places of those that were near either end
    continuing: Ints  # the places of those that began earlier,
    continued_ids: Ints  # their numbers,
    earlier_views: Ints  # the page views that they had,
    were_people: Mask  # and whether they were people's
    closed: pa.Table  # the sessions of the edges and of earlier stretches that are now whole
    open: pa.Table  # and those that may go on

    def ids(self, places: Ints) -> Ints:
        return _ids(places, self.first_id, self.continuing, self.continued_ids)


def stitch(before: pa.Table | None, edges: pa.Table, first_id: int, end: int, gap: float) -> Seam:
    """`before` are the open sessions. One that goes on stays a person's or a robot's, as it began."""
    place, is_head, is_tail = (np.asarray(edges[it]) for it in ("place", "is_head", "is_tail"))
    edges = edges.drop_columns(["place", "is_head", "is_tail"])
    if before is None:
        before = edges[:0].add_column(0, "session_id", pa.array([], pa.int32()))
    earlier = numbers(pc.index_in(edges["visitor"], before["visitor"]).fill_null(-1))
    rows = np.flatnonzero(is_head & (earlier >= 0))
    olds, news = before.take(earlier[rows]), edges.take(rows)
    goes_on = numbers(news["started"]) - numbers(olds["ended"]) <= gap
    rows, olds, news = rows[goes_on], olds.filter(goes_on), news.filter(goes_on)
    joined = pa.table(
        dict(zip(olds.column_names, olds.columns, strict=True))
        | {"ended": news["ended"], "views": pc.add(olds["views"], news["views"])}
    )

    continued_ids = numbers(olds["session_id"])
    fresh, idle = np.delete(np.arange(len(edges)), rows), np.delete(np.arange(len(before)), earlier[rows])
    ids = pa.array(_ids(place[fresh], first_id, place[rows], continued_ids))
    sessions = pa.concat_tables(
        [before.take(idle), joined, edges.take(fresh).add_column(0, "session_id", ids)]
    )
    may_return = (end - numbers(before["ended"])[idle] <= gap) & ~np.isin(idle, earlier)
    is_open = np.concatenate([may_return, is_tail[rows], is_tail[fresh]])
    closed, still_open = (compacted(sessions.filter(it)) for it in (~is_open, is_open))
    return Seam(
        first_id,
        place,
        place[rows],
        continued_ids,
        numbers(olds["views"]),
        mask(olds["robot"].is_null()),
        closed.drop_columns("visitor"),
        still_open,
    )


def _ids(places: Ints, first_id: int, continuing: Ints, continued_ids: Ints) -> Ints:
    ids = first_id + places - continuing.searchsorted(places)
    is_continuing = np.isin(places, continuing)
    ids[is_continuing] = continued_ids[continuing.searchsorted(places[is_continuing])]
    return ids.astype(np.int32)
