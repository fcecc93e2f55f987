"""Give a classified partition's sessions their verdicts, in the light of the days before them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from footfall import columns
from footfall.columns import Floats, Mask, from_codes, mask, numbers, totals
from footfall.logs.zones import DAY
from footfall.store.data import Data
from footfall.store.manifest import Partition
from footfall.visits.boundaries import edges_of
from footfall.visits.classify import Classified
from footfall.visits.visitors.effects import WINDOW_DAYS
from footfall.visits.visitors.evidence import HISTORY_ROWS, Arrival
from footfall.visits.visitors.robots import PERSON_REASONS, ROBOT_REASONS, judge

_LOADING = 0.25  # of a site's readers; if fewer load embedded files, most of those come from elsewhere


def with_history(
    kept: Sequence[Partition], partitions: Sequence[Classified]
) -> Iterator[tuple[Classified, list[str]]]:
    """Each partition with the files that have the evidence of the days before it."""
    earlier = list(kept)
    for classified in partitions:
        files: list[str] = []
        rows, since = 0, classified.partition.earliest - (WINDOW_DAYS + 1) * DAY
        for partition in reversed(earlier):
            if rows >= HISTORY_ROWS or partition.latest < since:
                break
            files.insert(0, partition.derived["evidence"])
            rows += partition.evidence_rows
        yield classified, files
        earlier.append(classified.partition)


def add_verdicts(data: Data, gap: float, task: tuple[Classified, list[str]]) -> Classified:
    """The partition with its sessions' verdicts, and with the table of its sessions that are near a cut."""
    classified, history = task
    sessions, evidence = (
        columns.arrays(data.read(classified.spills["sessions"])),
        data.read(classified.spills["evidence"]),
    )
    past = data.read_all(history)[-HISTORY_ROWS:] if history else evidence[:0]
    verdicts = _judge_like_sites(pa.concat_tables([past, evidence]))
    unit, is_named = numbers(sessions.pop("visitor_day")), mask(sessions.pop("is_named_person"))
    is_judged = (unit >= 0) & ~is_named
    probability, robot_reason, person_reason = (
        np.append(values, 0)[np.where(is_judged, len(past) + unit, -1)] for values in verdicts
    )
    # More digits would only take room.
    percent = np.where(is_named, 100, np.round(100 * probability)).astype(np.int8)
    is_disguised = is_judged & (percent < 50)
    reasons = columns.encode(pa.array(ROBOT_REASONS)).take(pa.array(robot_reason, mask=~is_disguised))
    disguised = from_codes(np.where(is_disguised, 0, -1), ["disguised"])
    for name, found in {"robot": disguised, "robot_class": disguised, "robot_reason": reasons}.items():
        sessions[name] = columns.coalesce(sessions[name], found)
    person_reason = np.select([is_named, percent >= 50], [len(PERSON_REASONS), person_reason], -1)
    sessions |= {
        "person_percent": percent,
        "person_reason": from_codes(person_reason, [*PERSON_REASONS, "--person names it"]),
    }
    table = pa.table(sessions)
    spills = {"sessions": data.spill(table), "edges": data.spill(edges_of(table, classified.partition, gap))}
    return replace(classified, spills={**classified.spills, **spills})


def _judge_like_sites(evidence: pa.Table) -> list[Any]:
    """The fields of `Verdicts`. Sites are judged together if their people show the same signs.

    Those who load no files are robots on a site where people do, and not on the site beside it.
    """
    _, site = np.unique(evidence["site"], return_inverse=True)

    def share(shows: Mask, sample: Mask) -> Floats:
        return totals(site, shows & sample) / (totals(site, sample) + 1)

    everyone, loads = np.ones(len(site), bool), mask(evidence["loads"])
    has_files = np.maximum(share(loads, everyone), share(loads, mask(evidence["reads"]))) > _LOADING
    has_referrers = share(numbers(evidence["arrival"]) == Arrival.UNKNOWN, everyone) < 0.5
    alike, groups = columns.group(has_files.astype(np.int8), has_referrers.astype(np.int8))
    parts = [judge(columns.filtered(evidence, alike[site] == one)) for one in range(max(1, len(groups)))]
    place = np.argsort(columns.order_by(alike[site])) if len(parts) > 1 else slice(None)
    fields = zip(*(vars(part).values() for part in parts), strict=True)
    return [np.concatenate(field)[place] for field in fields]
