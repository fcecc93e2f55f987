"""Gather what each visitor did on each day, as the evidence on which `robots` tells people from robots.

A row is a visitor-day: a visitor's sessions that began on one UTC day. Nothing in it depends on later days.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import (
    Floats,
    Ints,
    Mask,
    broadcast,
    codes,
    count_distinct,
    matches,
    numbers,
    recode,
    totals,
)
from footfall.logs.networks import networks, subnets
from footfall.logs.zones import DAY, MINUTE
from footfall.urls import DOWNLOAD, SEARCH_ENGINE, referring_sites
from footfall.visits.attributes import referrer_channels
from footfall.visits.kinds import PROBE, Kind
from footfall.visits.sessions import Sessions, nearest_sessions
from footfall.visits.visitors.identify import referring_paths

HISTORY_ROWS = 10_000  # the most that pass from one partition to the next; with more, a day needs no history
_SECOND = 10**6
_ICON = r"(?i)favicon|apple-touch"  # which link previews and bookmarks fetch too
_SEARCH_RESULT = r"^https?://www\.(google|bing)\.[a-z.]+/(url|search|$)"
_CHALLENGE = r"^/\.within\.website/|^/cdn-cgi/challenge-platform/|^/\.well-known/(sgcaptcha|ddos-guard)"
_PASSED_PATH, _PASSED_REFERRER = r"/pass-challenge$", r"[?&]__cf_chl_\w+="
_CAMPAIGN = r"(^|&)(utm_\w+|mtm_\w+|mc_[ce]id|_hsenc|mkt_tok|\w+clid)="
# The last of these names the engine: a web view says "Version/4.0" before its Chrome.
_VERSION = r".*(?P<family>Chrome|CriOS|Firefox|MSIE|Version)[/ ](?P<major>\d{1,3})\b"
_PLAIN_TEXT = r"\.(txt|log|md|rst|asc|sig|ics|bib|patch|diff|py|sh|[ch]|conf|ya?ml)$"  # which embeds nothing
_TEXT_BROWSER = r"(?i)^(lynx|e?links|w3m)|opera mini"
_READING = 3 * _SECOND  # the least time on a page before a click counts as a reader's
_LOADING = 30 * _SECOND  # within this of a page, a file with no referrer is taken to be embedded in it
_AROUND_MIDNIGHT = 5 * MINUTE  # within this, a request that is no page view counts for both days


class Arrival(IntEnum):
    """What the referrer of a day's first page view is."""

    NONE = 0
    SEARCH = 1
    PLATFORM = 2  # social media, web mail or an assistant
    OTHER_SITE = 3
    OWN_SITE = 4
    FORGED = 5  # the page itself, or a site with no path, which a browser does not send
    UNKNOWN = 6  # the log has no referrers


@dataclass(frozen=True)
class Habit:
    """Something that robots do and people seldom do."""

    name: str
    likelihood_ratio: float  # how often a person shows it, over how often a robot does
    reason: str
    needs: Literal["no files", "referrers"] | None = (
        None  # on a site whose people load files, or send referrers
    )


HABITS = (
    Habit("robots_txt", 1 / 800, "it reads robots.txt"),
    Habit("probes", 1 / 200, "it probes for logins or secrets"),
    Habit("weak_probes", 1 / 200, "it probes for logins or secrets", "referrers"),
    Habit("false_referrer", 1 / 500, "it gives a referrer that no browser would give"),
    Habit("self_referring", 1 / 500, "it comes to each page from that same page, as form spam does"),
    Habit("posts", 1 / 10, "it sends forms, and loads no embedded files", "no files"),
    Habit("heads", 1 / 10, "it asks for headers alone, as link checkers do", "no files"),
    Habit("challenged", 1 / 300, "it meets a challenge page and never passes it"),
    Habit("fast", 1 / 20, "it opens pages faster than anyone can read"),
    Habit("racing", 1 / 1000, "it opens pages faster than anyone can read"),
    Habit("paced", 1 / 300, "it opens pages at equal intervals"),
    Habit("even", 1 / 30, "it opens pages at an even pace, and loads no embedded files", "no files"),
    Habit("scheduled", 1 / 100_000, "it comes back by the clock, as a monitor does"),
    Habit("burst", 1 / 10, "it opens several links at once, with no referrer", "referrers"),
    Habit("scanning", 1 / 100, "it opens a mail's links at once, as a mail scanner does"),
    Habit("unreferred", 1 / 5, "it goes from page to page with no referrer", "referrers"),
    Habit("crawling", 1 / 20, "it goes from page to page with no referrer", "referrers"),
    Habit("errors", 1 / 100, "most of its requests fail, and it loads no embedded files", "no files"),
    Habit("thorough", 1 / 30, "it opens very many pages, and loads no embedded files", "no files"),
    Habit("exhaustive", 1 / 30, "it opens very many pages, and loads no embedded files", "no files"),
)


@dataclass(frozen=True)
class _Views:
    """Page views in order of visitor-day and time."""

    unit: Ints  # the visitor-day of each
    count: int  # of those
    time: Ints
    page: Ints
    pause: Ints  # since the view before it in its session, or 0
    is_onward: Mask  # not the first of its session

    def total(self, values: Any) -> Floats:
        return totals(self.unit, values, self.count)


def visitor_days(
    requests: Mapping[str, pa.Array],
    kind: Ints,
    visitor: Ints,
    sessions: Sessions,
    is_declared: Mask,
    own_hosts: list[str],
    network_owners: pa.DictionaryArray,
) -> tuple[pa.Table, Ints]:
    """The evidence, in order of day, and each session's row in it or -1 if it is a declared robot's.

    `sessions` are in order of their starts, and their `rows` are rows of the requests. Each has one of
    the `network_owners`.
    """
    time, firsts = numbers(requests["time"]), sessions.rows[sessions.starts]
    with_robot = _keys(codes(requests["client"])[firsts[is_declared]], time[firsts[is_declared]] // DAY)
    judged, of_session = np.flatnonzero(~is_declared), np.full(len(firsts), -1, np.int32)
    keys, first, unit = np.unique(
        _keys(visitor[firsts[judged]], time[firsts[judged]] // DAY), return_index=True, return_inverse=True
    )
    owner = network_owners.take(judged[first])
    of_session[judged], first = unit, firsts[judged[first]]
    order = columns.order_by(unit)
    sessions, unit = sessions.take(judged[order]), unit[order]
    rows, pause = sessions.rows, np.diff(time[sessions.rows], prepend=0)
    pause[sessions.starts] = 0
    is_onward = ~columns.run_starts(sessions.session)
    page, _ = columns.group(*(codes(requests[name])[rows] for name in ("path", "query")))
    views = _Views(unit[sessions.session], len(keys), time[rows], page, pause, is_onward)

    def count(shows: Mask) -> Floats:
        return _counts(np.flatnonzero(shows), visitor, time, keys)

    path, query, referrer = (
        columns.compact(requests[name].take(rows)) for name in ("path", "query", "referrer")
    )
    site = recode(referrer, referring_sites(referrer.dictionary))
    is_inner = broadcast(
        site, columns.mask(pc.is_in(site.dictionary, pa.array(own_hosts, pa.string()))), False
    )
    came_from = referring_paths(referrer, path)
    is_self = is_inner & (came_from == codes(path)) & ~matches(referrer, r"\?")
    seen, first_sights = np.unique(_keys(codes(path), views.unit), return_index=True)
    named = _keys(came_from, views.unit)
    was_seen = (came_from >= 0) & (np.append(seen, -1)[seen.searchsorted(named)] == named)
    is_inner |= (
        was_seen & is_onward & ~matches(referrer, r"^[^/]*//[^/]*/?(\?|$)")
    )  # under any of its host names
    is_click = is_onward & is_inner & was_seen & ~is_self & (pause >= _READING)
    starts = np.flatnonzero(columns.run_starts(views.unit))

    signals = _signals(requests, kind)
    # A crawler fetches an image as it would a page: by itself, and with no referrer.
    bare = np.flatnonzero(signals["assets"] & (codes(requests["referrer"]) < 0))
    with_page = nearest_sessions(
        visitor[bare], time[bare], visitor[rows].astype(np.int64), views.time, views.time, _LOADING
    )
    signals["assets"][bare] = with_page >= 0
    passes = count(signals["passes"]) > 0
    loads = (count(signals["assets"]) > 0) | passes
    is_tagged = matches(query, _CAMPAIGN)
    habits = _habits(
        views,
        sessions,
        {name: count(signals[name]) for name in signals if name != "assets"},
        is_inner,
        is_tagged,
        loads,
    )
    new_pages, from_themselves = (
        totals(views.unit[first_sights], some, len(keys)) for some in (None, is_self[first_sights])
    )
    habits["self_referring"] = from_themselves >= 2, new_pages >= 2
    client, agent = (columns.compact(requests[name].take(first)) for name in ("client", "agent"))
    day, version = time[first] // DAY, pc.extract_regex(agent.dictionary, _VERSION)
    address_day, _ = columns.group(codes(client), day - day.min(initial=0))
    media_type = requests["content_type"].take(rows)
    is_file = matches(path, f"{DOWNLOAD}|{_PLAIN_TEXT}") | (
        (codes(media_type) >= 0) & ~matches(media_type, "html")
    )
    can_load = views.total(~is_file) > 0
    table = {
        "day": day.astype(np.int32),
        "site": _hashed(requests["separate_site"].take(first)),
        "visitor": _hashed(client, agent),
        "address": _hashed(client),
        "subnet": _hashed(recode(client, subnets(client.dictionary))),
        "network": _hashed(recode(client, networks(client.dictionary))),
        "owner": _hashed(owner),
        "agent": _hashed(agent),
        "family": _hashed(recode(agent, pc.struct_field(version, "family"))),
        "major": broadcast(agent, numbers(pc.struct_field(version, "major").fill_null("0")), 0).astype(
            np.int16
        ),
        "agents_at_address": np.minimum(np.bincount(address_day)[address_day], 99).astype(np.int8),
        "beside_robot": np.isin(_keys(codes(requests["client"])[first], day), with_robot),
        "arrival": _arrivals(
            referrer.take(starts),
            is_inner[starts],
            is_self[starts] & ~passes,
            columns.mask(requests["logs_referrer"])[first],
        ),
        "source": _hashed(site.take(starts)),
        "landing_path": _hashed(path.take(starts)),
        "landing": _hashed(path.take(starts), query.take(starts)),
        "is_tagged": is_tagged[starts],
        "has_query": (codes(query) >= 0)[starts] & ~is_tagged[starts],
        "can_load": can_load & ~matches(agent, _TEXT_BROWSER),
        "loads": loads,
        "loads_icon": count(signals["icons"]) > 0,
        "clicks": np.minimum(views.total(is_click), 99).astype(np.int8),
        "reads": views.total(pause >= _READING) > 0,
        "habits": _packed([habits[habit.name][0] for habit in HABITS]),
        "possible_habits": _packed([habits[habit.name][1] for habit in HABITS]),
    }
    return pa.table(table), of_session


def _keys(low: Ints, high: Ints) -> Ints:
    return np.asarray(high.astype(np.int64) << 32 | low.astype(np.int64) + 1)


def _hashed(*texts: pa.DictionaryArray) -> Ints:
    """A number for each row, the same in any partition, and 0 where the first text is NULL."""
    return np.where(codes(texts[0]) >= 0, columns.hash_rows(*map(columns.compact, texts)) | 1, 0).astype(
        np.int32
    )


def _packed(flags: list[Mask]) -> Ints:
    return sum(
        (flag.astype(np.int32) << bit for bit, flag in enumerate(flags)), np.zeros(len(flags[0]), np.int32)
    )


def _counts(rows: Ints, visitor: Ints, time: Ints, keys: Ints) -> Floats:
    """How many of these requests each visitor-day has."""
    early, late = ((time[rows] + shift) // DAY for shift in (-_AROUND_MIDNIGHT, _AROUND_MIDNIGHT))
    wanted = np.append(_keys(visitor[rows], early), _keys(visitor[rows], late)[late != early])
    units = keys.searchsorted(wanted)
    return totals(units[np.append(keys, -1)[units] == wanted], size=len(keys))


def _arrivals(referrer: pa.DictionaryArray, is_inner: Mask, is_self: Mask, is_logged: Mask) -> Ints:
    referrer = columns.compact(referrer)
    channel = recode(referrer, referrer_channels(referrer.dictionary, ()))
    cases = {
        Arrival.UNKNOWN: (codes(referrer) < 0) & ~is_logged,
        Arrival.NONE: codes(referrer) < 0,
        Arrival.FORGED: is_self
        | (matches(referrer, "^https?://[^/]*$") & matches(channel, "link") & ~is_inner),
        Arrival.OWN_SITE: is_inner,
        Arrival.SEARCH: matches(channel, "search") | matches(referrer, SEARCH_ENGINE),
        Arrival.PLATFORM: ~matches(channel, "link"),
    }
    return np.select(list(cases.values()), list(cases), Arrival.OTHER_SITE).astype(np.int8)


def _signals(requests: Mapping[str, pa.Array], kind: Ints) -> dict[str, Mask]:
    """Which requests show each thing that is counted."""
    path, referrer, method = requests["path"], requests["referrer"], requests["method"]
    is_challenge, is_icon, is_probe = (matches(path, pattern) for pattern in (_CHALLENGE, _ICON, PROBE))
    is_error, is_asset, is_code = kind == Kind.ERROR, kind == Kind.ASSET, matches(path, r"\.(css|js)$")
    return {
        "assets": is_asset & ~is_icon & ~is_challenge,
        "icons": is_icon,
        "challenges": is_challenge,
        "passes": (is_challenge & matches(path, _PASSED_PATH)) | matches(referrer, _PASSED_REFERRER),
        "robots_txt": matches(path, r"^/robots\.txt$"),
        "probes": is_probe & is_error & (codes(referrer) < 0),
        # A catch-all route may answer a probe. Other scanners ask for the scripts of the programs they know.
        "weak_probes": np.where(is_error, is_code, is_probe) & (codes(referrer) < 0),
        "false_referrers": is_asset & is_code & matches(referrer, _SEARCH_RESULT),
        "errors": is_error & ~is_icon,
        "posts": matches(method, "(?i)^POST$"),
        "heads": matches(method, "(?i)^HEAD$"),
        "polls": kind == Kind.POLLING,
    }


def _habits(
    views: _Views,
    sessions: Sessions,
    signals: Mapping[str, Floats],
    is_inner: Mask,
    is_tagged: Mask,
    loads: Mask,
) -> dict[str, tuple[Mask, Mask]]:
    """For each habit, which visitor-days show it, and among which it might be the norm for people.

    Those are the days with enough page views to show it, and none for a habit that people never have.
    """
    unit, length = views.unit[sessions.starts], sessions.views
    steps, seconds = np.maximum(length - 1, 1), views.pause / _SECOND
    pace = totals(sessions.session, seconds, len(length)) / steps
    deviation = np.sqrt(np.maximum(totals(sessions.session, seconds**2, len(length)) / steps - pace**2, 0))
    pages, day_pages = (
        count_distinct(group, views.page, size)
        for group, size in ((sessions.session, len(length)), (views.unit, views.count))
    )
    viewed, anyone, never = views.total(None), np.ones(views.count, bool), np.zeros(views.count, bool)

    def ever(of_session: Mask) -> Mask:
        return totals(unit, of_session, views.count) > 0

    intervals = np.diff(views.time[sessions.starts], prepend=0) / _SECOND
    is_third = (unit == np.roll(unit, 2)) & (np.arange(len(unit)) >= 2)
    on_time = totals(
        unit, is_third & (np.abs(intervals - np.roll(intervals, 1)) <= 5 + 0.002 * intervals), views.count
    )
    is_new_link = views.is_onward & ~is_inner & (views.page != np.roll(views.page, 1))
    at_once, is_unreferred = is_new_link & (seconds <= 2), views.total(is_inner) <= 0.1 * viewed
    return {
        "robots_txt": (signals["robots_txt"] > 0, never),
        "probes": (~loads & (signals["probes"] > 0), never),
        "weak_probes": (~loads & (signals["weak_probes"] > 0), never),
        "errors": (signals["errors"] >= np.maximum(10, 2 * viewed), anyone),
        "false_referrer": (signals["false_referrers"] > 1, never),
        "posts": (signals["posts"] > 0, anyone),
        "heads": (signals["heads"] > 0, anyone),
        "challenged": (~loads & (signals["challenges"] > 0), never),
        "fast": (ever((pages >= 8) & (pace <= 2)), day_pages >= 8),
        "racing": (ever((pages >= 30) & (pace <= 1.5)), never),
        "paced": (ever((length >= 10) & (deviation <= 0.15 * pace)), viewed >= 10),
        "even": (ever((length >= 8) & (deviation <= 0.45 * pace)), viewed >= 8),
        "scheduled": (
            (on_time >= np.maximum(3, 0.5 * totals(unit, size=views.count))) | (signals["polls"] >= 48),
            never,
        ),
        "burst": (views.total(at_once) >= 2, day_pages >= 3),
        "scanning": (views.total(at_once & is_tagged) >= 2, day_pages >= 3),
        "unreferred": (is_unreferred & (day_pages >= 4), day_pages >= 4),
        "crawling": (is_unreferred & (day_pages >= 10), day_pages >= 10),
        "thorough": (day_pages >= 20, day_pages >= 4),
        "exhaustive": (day_pages >= 50, day_pages >= 4),
    }
