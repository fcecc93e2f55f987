"""Classify one partition: each request's kind, and the sessions as far as the partition holds them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from footfall import columns
from footfall.columns import Ints, Mask, codes, mask, matches, numbers
from footfall.settings import Settings
from footfall.store.data import Data
from footfall.store.manifest import Counts, Partition
from footfall.urls import referring_sites, sites_of
from footfall.visits import kinds, sessions
from footfall.visits.attributes import session_attributes
from footfall.visits.files.requests import distinct_requests
from footfall.visits.files.series import LogIndex
from footfall.visits.kinds import Kind
from footfall.visits.pages.names import Targets, find_targets
from footfall.visits.pages.parameters import PageRequests
from footfall.visits.partitions import Window, gather, store_requests
from footfall.visits.views.find import by_site, find_views
from footfall.visits.views.frameworks import page_addresses
from footfall.visits.views.repeats import drop_repeats
from footfall.visits.visitors import proxies
from footfall.visits.visitors.cdn import overwritten_agents
from footfall.visits.visitors.evidence import HISTORY_ROWS, visitor_days
from footfall.visits.visitors.identify import Visitors, find_visitors, own_hosts, referring_paths

BYTES_FOR_A_REQUEST = 550  # of weight 1
_NOBODY = -2  # the visitor of a duplicate; -1 is that of a session whose visitor is not here
_OF_VIEWS = [
    "time",
    "utc_offset",
    "agent",
    "logs_agent",
    "host",
    "path",
    "query",
    "status",
    "bytes",
    "referrer",
    "site",
    "is_untrusted",
    "is_overwritten",
    "ignores_case",
]


@dataclass(frozen=True)
class Classified:
    """A partition that has its requests. Its pages have no names yet, and its sessions no numbers."""

    partition: Partition
    spills: Mapping[str, str]  # the file of each table that the later steps need
    site_views: Mapping[str | None, int]  # the likeliest people's page views of each site


def classify(data: Data, logs: LogIndex, settings: Settings, window: Window) -> Classified:
    partition, table = window.partition, gather(window, logs.ranks, data)
    distinct, gap = distinct_requests(table, logs, settings), settings.session_gap * 1e6
    times, requests = numbers(table["time"]), distinct.columns
    is_stored = (times >= partition.start) & (times < partition.end)  # and not in the window's margins
    is_inside = is_stored[distinct.is_kept]

    # First by each request's own line, and then, for those that are left as page views, by the others.
    path, requests["query"], is_data = page_addresses(
        requests["path"], requests["query"], requests["referrer"]
    )
    requests["path"] = path
    path_kind = columns.broadcast(path, kinds.path_kinds(path.dictionary, settings), Kind.PAGE)
    path_kind[kinds.are_ignored_in_any_case(path, mask(requests["ignores_case"]), settings)] = Kind.IGNORED
    kind = kinds.request_kinds(requests, path_kind, is_data, settings)
    is_overwritten = overwritten_agents(requests, kind)
    requests["is_overwritten"] = pa.array(is_overwritten)
    browsed = find_views(requests, kind, is_data, settings)
    visited = _with_default(requests["site"], browsed.rows)
    found = by_site(browsed, codes(visited))
    requests["client"], visitor, rows = found.client, found.visitor, found.rows
    opened = np.where(is_inside, np.minimum(found.time, partition.end - 1), found.time)
    requests["time"] = pa.array(opened, requests["time"].type)
    views = {name: _taken(requests[name], rows) for name in ("client", *_OF_VIEWS)}
    view_kind = kinds.doubtful_kinds(
        views["path"], kinds.public_sections(requests["referrer"], path), settings
    )
    visitors = find_visitors(views, visitor[rows], settings)
    client = codes(requests["client"])
    views["loads_files"] = pa.array(np.isin(client[rows], client[kind == Kind.ASSET], kind="table"))
    counts = _hide(views, view_kind, visitors, found.is_from_edge[rows], is_inside[rows], settings)
    counts.hosted_requests = int(np.count_nonzero(is_inside[rows] & (codes(views["site"]) >= 0)))
    targets = _targets(views, settings)
    viewed = drop_repeats(views, view_kind, visitors, targets.page, found.challenges, gap)
    cut = sessions.split(viewed, visitors.of_view, opened[rows], gap)
    hosts = own_hosts(cut, views, targets.page, referring_paths(views["referrer"], views["path"]))
    kind[rows] = view_kind

    cut = cut.only(is_inside[rows[cut.rows]])
    owner = visitors.of_view[cut.rows[cut.starts]]
    # In order of start and visitor, so that the order of the lines breaks no tie.
    order = np.lexsort(
        (
            codes(columns.compact(views["site"], sort=True))[cut.rows[cut.starts]],
            codes(visitors.agent)[owner],
            codes(visitors.client)[owner],
            opened[rows[cut.rows[cut.starts]]],
        )
    )
    cut, owner = cut.take(order), owner[order]
    firsts, stored_row = rows[cut.rows[cut.starts]], (is_stored.cumsum(dtype=np.int32) - 1)[distinct.is_kept]
    hashes = columns.hash_rows(
        *(column.take(found.visitor_rows) for column in (requests["client"], requests["agent"], visited))
    )
    of_view = targets.of_view[cut.rows]
    target, target_rows = columns.group(of_view)  # only those that the sessions have are named
    viewed_targets = columns.compacted(targets.table.take(of_view[target_rows]))
    tables = {"targets": viewed_targets, "decisions": targets.decisions}
    is_declared = visitors.is_declared[owner]
    has_browser = ~is_declared & ~is_overwritten[firsts]
    attributes = session_attributes(
        lambda name: _taken(requests[name], firsts),
        has_browser,
        hosts,
        views["site"].dictionary,
        settings.geoip,
    )
    evidence, visitor_day = visitor_days(
        requests, kind, browsed.visitor, cut.among(rows), is_declared, hosts, attributes["network_owner"]
    )
    tables["evidence"], history = evidence, evidence[-HISTORY_ROWS:]
    tables["sessions"] = pa.table(
        {
            "client": visitors.client.take(owner),
            "agent": visitors.agent.take(owner),
            "started": requests["time"].take(firsts),
            "ended": views["time"].take(cut.rows[cut.starts + cut.views - 1]),
            "views": cut.views.astype(np.int32),
            **{name: column.take(owner) for name, column in visitors.robots.items()},
            **attributes,
            "visitor_day": visitor_day,
            "is_named_person": visitors.is_named_person[owner],
            "visitor": hashes[visitor[firsts]],
            "entry_target": target[cut.starts],
            "exit_target": target[cut.starts + cut.views - 1],
        }
    )
    tables["page_views"] = pa.table(
        {
            "target": target,
            "row": stored_row[rows[cut.rows]],
            **{name: views[name].take(cut.rows) for name in ("time", "referrer", "utc_offset")},
        }
    )
    labels = {"kind": distinct.of_lines(kind, Kind.DUPLICATE), "visitor": distinct.of_lines(visitor, _NOBODY)}
    tables["labels"] = columns.filtered(
        pa.table(labels | distinct.labels | {"time": table["time"]}), is_stored
    )
    tables["visitors"] = pa.table({"hash": hashes})
    failed = np.flatnonzero(is_inside & kinds.are_failed_pages(requests, kind, path_kind))
    errors = {name: _taken(requests[name], failed) for name in ("time", "utc_offset", "host", "path")}
    tables["errors"] = pa.table({"row": stored_row[failed], **errors})

    file = store_requests(columns.filtered(table, is_stored), window, data)
    derived = {"evidence": data.write("evidence", history)}
    # Robots try any host name that leads here, so only the likeliest people count, if there are any.
    is_likely = np.append(mask(evidence["loads"]) | (numbers(evidence["clicks"]) > 0), False)[visitor_day]
    likely = next((cut.rows[some[cut.session]] for some in (is_likely, ~is_declared) if some.any()), cut.rows)
    return Classified(
        replace(
            partition,
            requests=file,
            derived=derived,
            counts=counts,
            own_hosts=hosts,
            evidence_rows=len(history),
        ),
        {name: data.spill(rows) for name, rows in tables.items()},
        _site_views(views["site"].take(likely), views["referrer"].take(likely), hosts),
    )


def _with_default(site: pa.DictionaryArray, views: Ints) -> pa.DictionaryArray:
    """Give the requests with no site to the likely default: the busiest, if most page views have one."""
    counts = np.bincount(codes(site)[views] + 1, minlength=2)
    if not site.null_count or counts[1:].sum() < max(1, counts[0]):
        return site
    busiest = pc.min(site.dictionary.take(np.flatnonzero(counts[1:] == counts[1:].max())))
    return columns.from_codes(
        np.where(codes(site) < 0, pc.index(site.dictionary, busiest).as_py(), codes(site)), site.dictionary
    )


def _taken(column: pa.Array, rows: Ints) -> Any:
    taken = column.take(rows)
    return columns.compact(taken) if isinstance(taken, pa.DictionaryArray) else taken


def _hide(
    views: Mapping[str, pa.Array],
    kind: Ints,
    visitors: Visitors,
    is_from_edge: Mask,
    is_inside: Mask,
    settings: Settings,
) -> Counts:
    """Settle the `kind` of views whose visitor is hidden. Returns the counts that warnings are made of."""
    rows = np.flatnonzero(
        (kind == Kind.PAGE) & ~(visitors.is_declared | visitors.is_named_person)[visitors.of_view]
    )
    client, agent = views["client"].take(rows), codes(views["agent"])
    marks = mask(views["is_untrusted"])[rows], is_from_edge[rows], mask(views["loads_files"])[rows]
    cause = proxies.hidden(client, agent[rows], marks, settings.trusted_proxy)
    kind[rows[cause >= 0]] = Kind.HIDDEN
    shown = columns.compact(client.filter(cause < 0)).dictionary
    return Counts(
        hidden_views=np.bincount(cause[is_inside[rows]] + 1, minlength=len(proxies.CAUSES) + 1).tolist(),
        clients=len(shown),
        masked_clients=int(matches(shown, proxies.MASKED).sum()),
        page_requests=int(is_inside.sum()),
        agentless_page_requests=int((is_inside & (agent < 0)).sum()),
        overwritten_page_requests=int((is_inside & mask(views["is_overwritten"])).sum()),
    )


def _targets(views: Mapping[str, pa.Array], settings: Settings) -> Targets:
    is_whole = pc.and_(pc.equal(views["status"].fill_null(200), 200), pc.greater(views["bytes"], 0))
    sizes = np.asarray(pc.if_else(is_whole, views["bytes"], None).cast(pa.float32(), safe=False))
    requests = PageRequests(views["path"], views["query"], codes(views["client"]), sizes)
    return find_targets(views["site"], views["ignores_case"], requests, settings)


def _site_views(
    site: pa.DictionaryArray, referrer: pa.DictionaryArray, hosts: list[str]
) -> dict[str | None, int]:
    counts = np.bincount(codes(site) + 1)
    found = Counter(dict(zip([None, *site.dictionary.to_pylist()], counts.tolist(), strict=False)))
    if len(site.dictionary) and found[None]:  # beside named sites, a nameless one is known by its referrers
        referrer = columns.compact(referrer.filter(codes(site) < 0))
        named = columns.recode(referrer, sites_of(referring_sites(referrer.dictionary))).cast(pa.string())
        own = Counter(named.filter(pc.is_in(named, pa.array(hosts, pa.string()))).to_pylist())
        if own:
            found[max(sorted(own), key=own.__getitem__)] += found.pop(None)
    return dict(+found)
