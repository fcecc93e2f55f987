"""Derive the visit tables from all the requests in a store."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, codes, from_codes, mask, matches
from footfall.job import Job
from footfall.settings import Settings
from footfall.store.manifest import Stage
from footfall.store.writer import Store
from footfall.version import __version__
from footfall.visits import proxies, sessions
from footfall.visits.kinds import KIND_NAMES, Kind, doubtful_kinds
from footfall.visits.pages import page_names
from footfall.visits.parameters import Asked
from footfall.visits.survey import Survey, survey
from footfall.visits.tables import visit_tables
from footfall.visits.visitors import disguises, find_visitors, referring_paths


def inputs_digest(store: Store, settings: Settings) -> str:
    """Changes whenever the visits would."""
    files = store.manifest.tables()["parsed"]
    inputs = [__version__, files, settings.of("visits", "selection"), settings.timezone]
    return hashlib.blake2b(json.dumps(inputs, sort_keys=True).encode(), digest_size=16).hexdigest()


def build_visits(store: Store, job: Job) -> Stage:
    settings, files = job.settings, store.manifest.tables()["parsed"]
    stage = Stage(
        inputs=inputs_digest(store, settings), facts={"kinds": {}, "people": 0, "robots": 0, "own_hosts": []}
    )
    if not files:
        return stage
    job.progress.step("Building sessions")
    surveys: list[Survey] = []
    for found in job.map(lambda file: survey(store.data.read(file), settings), files):
        surveys.append(found)
        job.progress.reach(0.6 * len(surveys) / len(files))
    # The surveys give up their columns one by one, so that the page views are never held twice.
    views = {name: _gathered([it.pages.pop(name) for it in surveys]) for name in list(surveys[0].pages)}
    kind = doubtful_kinds(views["path"], set().union(*(it.public for it in surveys)), settings)
    tables, stage.warnings, own_hosts = _visits(
        views, kind, pa.concat_tables(it.conduct for it in surveys), settings
    )

    kinds = _all_kinds(surveys, kind)
    origin = pa.chunked_array(it.origin for it in surveys)
    tables["verdicts"] = pa.table({"kind": from_codes(kinds, KIND_NAMES), "origin": columns.encode(origin)})
    stage.tables = dict(zip(tables, job.map(lambda it: [store.data.write(*it)], tables.items()), strict=True))
    people = tables["sessions"]["robot"].null_count
    counts = {name: int(count) for name, count in zip(KIND_NAMES, np.bincount(kinds), strict=False) if count}
    stage.facts = {
        "kinds": counts,
        "people": people,
        "robots": len(tables["sessions"]) - people,
        "own_hosts": sorted(own_hosts),
    }
    stage.warnings += _notes(counts, views, settings)
    return stage


def _gathered(parts: Sequence[pa.Array]) -> pa.Array:
    return pa.chunked_array(parts).combine_chunks()


def _page_names(views: Mapping[str, pa.Array], by_people: Mask, settings: Settings) -> pa.DictionaryArray:
    is_whole = pc.and_(pc.equal(views["status"].fill_null(200), 200), pc.greater(views["bytes"], 0))
    sizes = np.asarray(pc.if_else(is_whole, views["bytes"], None).cast(pa.float32(), safe=False))
    asked = Asked(views["path"], views["query"], codes(views["client"]), sizes)
    return page_names(views["host"], asked, by_people, settings)


def _all_kinds(surveys: Sequence[Survey], of_views: Ints) -> Ints:
    kinds = np.concatenate([it.kinds for it in surveys])
    kinds[kinds == Kind.PAGE] = of_views
    return kinds


def _visits(
    views: Mapping[str, pa.Array], kind: Ints, conduct: pa.Table, settings: Settings
) -> tuple[dict[str, pa.Table], list[str], list[str]]:
    """The tables and warnings. Each view's `kind` is settled on the way."""
    visitors = find_visitors(views, conduct)
    visitor, time = visitors.of_view, views["time"].cast(pa.int64()).to_numpy()
    gap, is_declared = settings.session_gap * 1e6, (codes(visitors.robot) >= 0)[visitor]

    rows = np.flatnonzero((kind == Kind.PAGE) & ~is_declared)
    unbelieved = mask(views["unbelieved"])[rows]
    client, agent = views["client"].take(rows), codes(views["agent"])[rows]
    is_hidden, warnings = proxies.hidden(client, agent, unbelieved, settings.trusted_proxy)
    kind[rows[is_hidden]] = Kind.HIDDEN
    del client, agent
    url = _page_names(views, (kind == Kind.PAGE) & ~is_declared, settings)

    rows = np.argsort(time, kind="stable").astype(np.int32)  # ties keep the order of the lines
    rows = rows[kind[rows] == Kind.PAGE]
    rows = rows[columns.order_by(visitor[rows])]
    is_partial = mask(pc.equal(views["status"], 206))
    repeated, kinds = sessions.repeats(rows, visitor, codes(url), time, is_partial, gap)
    kind[repeated] = np.where(is_declared[repeated] & (kinds == Kind.POLLING), Kind.PAGE, kinds)
    rows = rows[kind[rows] == Kind.PAGE]
    people = rows[~is_declared[rows]]
    is_linked, came_from = codes(views["referrer"]) >= 0, referring_paths(views)
    names = (codes(url), codes(views["query"]))
    kind[sessions.by_products(people, visitor, time, is_linked, names)] = Kind.API
    people, is_firefox = people[kind[people] == Kind.PAGE], matches(views["agent"], "Firefox/")
    kind[sessions.prefetches(people, visitor, time, codes(views["path"]), came_from, is_firefox)] = (
        Kind.PREFETCH
    )
    cut = sessions.split(rows[kind[rows] == Kind.PAGE], visitor, time, gap)

    reason, own_hosts = disguises(cut, views, visitors, codes(url), time, came_from)
    is_robot = (reason >= 0)[cut.session] | is_declared[cut.rows]
    kind[cut.rows[is_robot]] = Kind.ROBOT
    return visit_tables(cut, views, visitors, url, reason), warnings, own_hosts


def _notes(counts: Mapping[str, int], views: Mapping[str, pa.Array], settings: Settings) -> list[str]:
    notes = []
    if counts.keys() == {"unselected"}:
        notes.append(
            "No request is within --since, --until and --host."
            + " Not every log records hosts." * bool(settings.host)
        )
    if len(views["agent"]) and views["agent"].null_count > 0.5 * len(views["agent"]):
        notes.append(
            "The log has no user agents. Robots are known only by behaviour, "
            "and people who share an address count as one visitor."
        )
    if counts.get("prefetch"):
        notes.append(
            "Prefetches were set aside. Without request headers, some real clicks "
            "look the same, so some page views may be missing."
        )
    return notes
