"""Write a classified partition's tables, once its pages, visitors and sessions have their numbers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from footfall import columns
from footfall.columns import Ints, Mask, codes, mask, numbers
from footfall.privacy import PERSON_KEYS
from footfall.privacy.names import masked_names
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.manifest import Partition
from footfall.visits.boundaries import Boundary, are_people
from footfall.visits.classify import Classified
from footfall.visits.hash_index import HashIndex
from footfall.visits.kinds import KIND_NAMES, Kind, kind_counts
from footfall.visits.pages import public
from footfall.visits.pages.names import identities, page_names
from footfall.visits.sessions import nearest_sessions

_ALWAYS_WRITTEN = ("labels", "sessions", "page_views", "errors")
_MOST_CLOCK_CHANGES = 24  # in a partition: summer time gives two a year


@dataclass(frozen=True)
class Names:
    """The distinct names of a partition's pages, in order."""

    spill: str
    identities: Ints
    of_target: Ints


@dataclass(frozen=True)
class Numbering:
    """The store-wide numbers of a partition's pages and visitors."""

    names: Names
    url_ids: Ints  # of each distinct name
    first_url_id: int  # of the pages that no earlier partition has
    visitor_ids: Ints  # of each session
    is_returning: Mask

    def applied_to(self, sessions: pa.Table, indices: Ints) -> pa.Table:
        """The sessions, which have these indices, with those numbers as columns."""
        found = columns.arrays(sessions)
        for end in ("entry", "exit"):
            found[f"{end}_url_id"] = self.url_ids[self.names.of_target[numbers(found.pop(f"{end}_target"))]]
        return pa.table(
            found | {"visitor_id": self.visitor_ids[indices], "is_returning": self.is_returning[indices]}
        )


def name_pages(
    data: Data,
    default_site: str | None,
    ignores_case: bool,
    settings: Settings,
    task: tuple[Classified, HashIndex],
) -> Names:
    """The index has the decisions on query parameters that stand from earlier partitions."""
    classified, prior = task
    targets, decisions = (data.read(classified.spills[name]) for name in ("targets", "decisions"))
    names = page_names(targets, decisions, prior, default_site, settings)
    names = columns.compact(columns.encode(names), sort=True)
    return Names(
        data.spill(pa.table({"url": names.dictionary})),
        identities(names.dictionary, ignores_case),
        codes(names),
    )


def finish(data: Data, gap: float, task: tuple[Classified, Numbering, Boundary]) -> Partition:
    classified, numbering, boundary = task
    partition, spilled = classified.partition, classified.spills
    sessions, views, labels = (data.read(spilled[name]) for name in ("sessions", "page_views", "labels"))
    indices, lengths = np.arange(len(sessions)), numbers(sessions["views"])
    ids, session = boundary.ids(indices), np.repeat(indices, lengths)
    sessions = numbering.applied_to(sessions, indices).add_column(0, "session_id", pa.array(ids))
    starts, is_person = lengths.cumsum() - lengths, are_people(sessions).copy()
    starts[boundary.continuing] -= numbers(boundary.continued["views"])
    is_person[boundary.continuing] = are_people(boundary.continued)

    kind, view_rows = labels["kind"].to_numpy().copy(), numbers(views["row"])
    kind[view_rows] = np.where(is_person[session], Kind.PAGE, Kind.ROBOT)
    visitors = data.read(spilled["visitors"])["hash"]
    session_ids = _session_ids(labels, visitors, pa.concat_tables([boundary.before, sessions]), gap)
    errors = data.read(spilled["errors"])
    errors = errors.set_column(0, "session_id", session_ids.take(errors["row"]))

    name = numbering.names.of_target[numbers(views["target"])]
    names = data.read(numbering.names.spill)["url"].combine_chunks()
    is_elsewhere = ~mask(pc.starts_with(names, "/"))[name] & is_person[session]
    page_views = pa.table(
        {
            "session_id": ids[session],
            "position": (np.arange(1, len(views) + 1) - starts[session]).astype(np.int32),
            "time": views["time"],
            "url_id": numbering.url_ids[name],
            "referrer": views["referrer"],
            "utc_offset": views["utc_offset"],
        }
    )
    # The views of open sessions lie apart, since they are read with the partition in which those end.
    is_carried = np.isin(ids, boundary.open["session_id"])[session]
    inner = sessions.take(np.delete(indices, boundary.edges))
    whole = pa.concat_tables([inner, boundary.closed, boundary.open]).drop_columns("visitor").combine_chunks()
    whole = public.with_person_keys(whole, are_people(whole))
    closed = whole[: len(whole) - len(boundary.open)]
    keys = whole.select(PERSON_KEYS).take(pc.index_in(ids, whole["session_id"]))
    tables = {
        "labels": pa.table(
            {
                "kind": columns.from_codes(kind, KIND_NAMES),
                "origin": labels["origin"],
                "file_site": labels["file_site"],
                "session_id": session_ids,
            }
        ),
        "sessions": closed.sort_by("session_id"),
        "page_views": page_views.filter(~is_carried) if is_carried.any() else page_views,
        "carried_views": page_views.filter(is_carried),
        "open_sessions": boundary.open,
        "errors": errors.filter(errors["session_id"].is_valid()),
        "urls": _new_urls(names, numbering),
        "visitors": pa.table({"hash": sessions["visitor"].filter(~numbering.is_returning)}),
        "readers": public.readers(numbering.url_ids[name], keys.take(session)),
    }
    files = {
        name: data.write(name, columns.compacted(table))
        for name, table in tables.items()
        if len(table) or name in _ALWAYS_WRITTEN
    }
    begun = np.delete(is_person, boundary.continuing)
    entries = np.delete(name[lengths.cumsum() - lengths], boundary.continuing)[begun]
    sites = columns.encode(columns.split_once(names, "/")[0]).take(entries).value_counts()
    return replace(
        partition,
        derived=partition.derived | files,
        counts=replace(
            partition.counts,
            other_site_views=int(is_elsewhere.sum()),
            kinds=kind_counts(kind),
            sites=dict(zip(*(column.to_pylist() for column in sites.flatten()), strict=True)),
            people=int(begun.sum()),
            robots=int((~begun).sum()),
        ),
        utc_offsets=_utc_offsets(views),
        first_session_start=int(numbers(closed["started"])[are_people(closed)].min(initial=partition.start)),
    )


def _utc_offsets(views: pa.Table) -> list[tuple[int, int]]:
    """When the logged offset changes, and to what. If servers in several zones take turns, the commonest."""
    times, offsets = numbers(views["time"]), views["utc_offset"].to_numpy()
    distinct, counts = (column.to_numpy() for column in pc.value_counts(offsets).flatten())
    if len(distinct) > 1:
        order = np.argsort(times, kind="stable")
        if len(changes := order[columns.run_starts(offsets[order])]) <= _MOST_CLOCK_CHANGES:
            return list(zip(times[changes].tolist(), offsets[changes].tolist(), strict=True))
    return [(int(times.min()), int(distinct[counts.argmax()]))] if len(times) else []


def _session_ids(labels: pa.Table, visitors: pa.ChunkedArray, sessions: pa.Table, gap: float) -> pa.Array:
    """Each request's session, or NULL. This is the one place where requests are joined to visits."""
    owner = numbers(pc.index_in(sessions["visitor"], visitors).fill_null(-1))
    spans = numbers(sessions["started"]), numbers(sessions["ended"])
    rows = nearest_sessions(np.asarray(labels["visitor"]), numbers(labels["time"]), owner, *spans, gap)
    return sessions["session_id"].combine_chunks().take(pa.array(rows, mask=rows < 0))


def _new_urls(names: pa.Array, numbering: Numbering) -> pa.Table:
    """The pages that no earlier partition has, each with its name masked as if few people saw it."""
    ids, firsts = np.unique(numbering.url_ids, return_index=True)
    is_new = ids >= numbering.first_url_id
    names = names.take(firsts[is_new])
    return pa.table({"url_id": ids[is_new], "url": names, "masked_url": masked_names(names)})
