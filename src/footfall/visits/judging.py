"""Judge one stretch: each request's kind, and the sessions as far as the stretch holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, codes, from_codes, mask, matches, numbers
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.manifest import Stretch
from footfall.visits import drafts, proxies, sessions
from footfall.visits.kinds import KIND_NAMES, Kind, kind_counts
from footfall.visits.pages import Targets, find_targets
from footfall.visits.parameters import Asked
from footfall.visits.stretches import Window, gather
from footfall.visits.survey import survey
from footfall.visits.visitors import Visitors, disguises, find_visitors, referring_paths

BYTES_FOR_A_REQUEST = 400  # of weight 1


@dataclass(frozen=True)
class Draft:
    """A stretch that has its requests. Its pages have no names yet, and its sessions no numbers."""

    stretch: Stretch
    files: Mapping[str, str]
    session_count: int


def judge(data: Data, ranks: Ints, settings: Settings, window: Window) -> Draft:
    stretch, requests = window.stretch, gather(window, ranks, data)
    found = survey(requests, settings)
    times = numbers(requests["time"])
    is_inside = (times >= stretch.start) & (times < stretch.end)
    views, kind, is_own = found.views, found.kinds[found.rows], is_inside[found.rows]
    visitors = find_visitors(views, found.conduct)
    is_declared = (codes(visitors.robot) >= 0)[visitors.of_view]

    facts = _hide(views, kind, ~is_declared, is_own, settings)
    is_human = (kind == Kind.PAGE) & ~is_declared
    facts |= {"hosts": _hosts(views, is_own), "people_hosts": _hosts(views, is_own & is_human)}
    targets = _targets(views, settings)
    cut, reason, facts["own_hosts"] = _sessions(views, kind, visitors, targets.page, settings)

    found.kinds[found.rows] = kind
    facts["kinds"] = kind_counts(found.kinds[is_inside])
    requests = requests.append_column("kind", from_codes(found.kinds, KIND_NAMES))
    requests = requests.append_column("origin", found.origin)
    files = {"requests": data.write("requests", columns.compacted(columns.filtered(requests, is_inside)))}
    errors = found.errors.filter(is_inside[found.errors["row"]])
    stored_rows = pa.array(is_inside.cumsum(dtype=np.int32)[found.rows] - 1)
    del requests, found

    cut, whole = cut.only(is_own[cut.rows])
    tables = drafts.tables(cut, reason[whole], views | {"row": stored_rows}, visitors, targets)
    tables |= drafts.besides(tables["sessions"], errors, stretch, settings.session_gap * 1e6)
    written = {name: data.draft(it) for name, it in tables.items()}
    return Draft(replace(stretch, files=files, facts=facts), written, len(whole))


def _hide(
    views: Mapping[str, pa.Array], kind: Ints, is_judged: Mask, is_own: Mask, settings: Settings
) -> dict[str, Any]:
    """Settle the `kind` of views whose visitor is hidden. Returns the counts that warnings are made of."""
    rows = np.flatnonzero((kind == Kind.PAGE) & is_judged)
    client, agent = views["client"].take(rows), codes(views["agent"])
    cause = proxies.hidden(client, agent[rows], mask(views["unbelieved"])[rows], settings.trusted_proxy)
    kind[rows[cause >= 0]] = Kind.HIDDEN
    shown = columns.compact(client.filter(cause < 0)).dictionary
    return {
        "causes": np.bincount(cause[is_own[rows]] + 1, minlength=len(proxies.CAUSES) + 1).tolist(),
        "masked": [int(matches(shown, proxies.MASKED).sum()), len(shown)],
        "agentless": [int((is_own & (agent < 0)).sum()), int(is_own.sum())],
    }


def _hosts(views: Mapping[str, pa.Array], wanted: Mask) -> list[str]:
    """Two are enough to show that there are several."""
    if not len(views["host"].dictionary):
        return []
    return list(columns.compact(views["host"].filter(wanted), sort=True).dictionary[:2].to_pylist())


def _targets(views: Mapping[str, pa.Array], settings: Settings) -> Targets:
    is_whole = pc.and_(pc.equal(views["status"].fill_null(200), 200), pc.greater(views["bytes"], 0))
    sizes = np.asarray(pc.if_else(is_whole, views["bytes"], None).cast(pa.float32(), safe=False))
    return find_targets(
        views["host"], Asked(views["path"], views["query"], codes(views["client"]), sizes), settings
    )


def _sessions(
    views: Mapping[str, pa.Array], kind: Ints, visitors: Visitors, page: Ints, settings: Settings
) -> tuple[sessions.Sessions, Ints, list[str]]:
    """The sessions, why each is a robot's, and the site's hosts. Each view's `kind` is settled on the way."""
    visitor, time = visitors.of_view, numbers(views["time"])
    gap, is_declared = settings.session_gap * 1e6, (codes(visitors.robot) >= 0)[visitor]
    rows = np.argsort(time, kind="stable").astype(np.int32)  # ties keep the order of the lines
    rows = rows[kind[rows] == Kind.PAGE]
    rows = rows[columns.order_by(visitor[rows])]
    repeated, kinds = sessions.repeats(rows, visitor, page, time, mask(pc.equal(views["status"], 206)), gap)
    kind[repeated] = np.where(is_declared[repeated] & (kinds == Kind.POLLING), Kind.PAGE, kinds)
    rows = rows[kind[rows] == Kind.PAGE]
    people = rows[~is_declared[rows]]
    is_linked, came_from = codes(views["referrer"]) >= 0, referring_paths(views)
    kind[sessions.by_products(people, visitor, time, is_linked, (page, codes(views["query"])))] = Kind.API
    people, is_firefox = people[kind[people] == Kind.PAGE], matches(views["agent"], "Firefox/")
    fetched = sessions.prefetches(people, visitor, time, codes(views["path"]), came_from, is_firefox)
    kind[fetched] = Kind.PREFETCH
    cut = sessions.split(rows[kind[rows] == Kind.PAGE], visitor, time, gap)

    reason, own_hosts = disguises(cut, views, visitors, page, time, came_from)
    kind[cut.rows[(reason >= 0)[cut.session] | is_declared[cut.rows]]] = Kind.ROBOT
    return cut, reason, own_hosts
