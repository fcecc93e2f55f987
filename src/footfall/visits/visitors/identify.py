"""Tell visitors apart, and find the robots that declare themselves or that the user names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, broadcast, codes, from_codes, mask, matches, totals
from footfall.logs.networks import within
from footfall.logs.parsing.escapes import percents
from footfall.settings import Settings
from footfall.urls import SEARCH_ENGINE, referring_sites
from footfall.visits.sessions import Sessions
from footfall.visits.visitors.agents import declared_robots

_OWN_SHARE = 0.1  # of all clicks; a referring site with more is the site itself


@dataclass(frozen=True)
class Visitors:
    """Those who asked for pages. A visitor is a client with an agent."""

    of_view: Ints
    client: pa.DictionaryArray  # its codes are in the order of the texts, as the agent's are
    agent: pa.DictionaryArray
    robots: Mapping[
        str, pa.DictionaryArray
    ]  # robot, robot_class and robot_reason, if its agent or the user says so
    is_named_person: Mask  # by --person

    @property
    def is_declared(self) -> Mask:
        return codes(self.robots["robot"]) >= 0


def find_visitors(views: Mapping[str, pa.Array], visitor: Ints, settings: Settings) -> Visitors:
    """`visitor` has a number for each view, which is the same for one visitor's."""
    of_view, rows = columns.group(visitor)
    client, agent = (columns.compact(views[name].take(rows), sort=True) for name in ("client", "agent"))
    robot, robot_class = (columns.recode(agent, found) for found in declared_robots(agent.dictionary))
    is_person, is_named = (
        totals(of_view, _are_named(views, rules), len(rows)) > 0
        for rules in (settings.person, settings.robot)
    )
    logs_agent, has_agent = mask(views["logs_agent"]), codes(views["agent"]) >= 0
    is_nameless = totals(of_view, logs_agent & ~has_agent, len(rows)) > 0
    is_nameless &= (totals(of_view, has_agent) > 0).sum() > 0.5 * (totals(of_view, logs_agent) > 0).sum()
    is_declared = (codes(robot) >= 0) & ~mask(views["is_overwritten"])[rows]
    cause = np.select([is_person, is_declared, is_named, is_nameless], [-1, 0, 1, 2], -1)
    robots = {
        "robot": columns.choose(
            cause == 0, robot, from_codes(np.maximum(cause - 1, -1), ["named by --robot", "no agent"])
        ),
        "robot_class": columns.choose(
            cause == 0, robot_class, from_codes(np.maximum(cause - 1, -1), ["named", "tool"])
        ),
        "robot_reason": from_codes(cause, ["its agent says so", "--robot names it", "it sends no agent"]),
    }
    return Visitors(of_view, client, agent, robots, is_person)


def _are_named(views: Mapping[str, pa.Array], rules: Sequence[str]) -> Mask:
    """Which views match any rule. A pattern may match anywhere in its field, in any case."""
    found, ranges = np.zeros(len(views["client"]), bool), []
    for rule in rules:
        field, _, pattern = rule.partition(":")
        if field in ("agent", "referrer"):
            like = "%" + re.sub(r"[\\%_]", r"\\\g<0>", pattern).replace("*", "%") + "%"
            found |= broadcast(
                views[field], mask(pc.match_like(views[field].dictionary, like, ignore_case=True)), False
            )
        else:
            ranges.append(rule)
    return (
        found | broadcast(views["client"], within(views["client"].dictionary, ranges), False)
        if ranges
        else found
    )


def referring_paths(referrer: pa.DictionaryArray, path: pa.DictionaryArray) -> Ints:
    """For each view, the code of the path that its referrer names, or -1."""
    named = percents(pc.replace_substring_regex(referrer.dictionary, r"^\w+://[^/]*|[?#].*", ""), keep=b"/")
    return broadcast(referrer, pc.index_in(named, path.dictionary).fill_null(-1).to_numpy(), -1)


def own_hosts(sessions: Sessions, views: Mapping[str, pa.Array], page: Ints, came_from: Ints) -> list[str]:
    """The referring sites that are this one: many clicks come from there, or a request went there too."""
    rows, path, host = sessions.rows, views["path"], views["host"]
    is_click = (came_from[rows] == np.roll(codes(path)[rows], 1)) & (page[rows] != np.roll(page[rows], 1))
    is_click[sessions.starts] = False
    # Any site has a home page, so a click from that proves less.
    from_deep = is_click & ~matches(path, "^/$")[np.roll(rows, 1)]
    site = columns.recode(views["referrer"], referring_sites(views["referrer"].dictionary))
    count, is_search = len(site.dictionary), matches(columns.join("http://", site.dictionary), SEARCH_ENGINE)
    clicks = totals(codes(site)[rows[from_deep if from_deep.any() else is_click]], size=count) * ~is_search
    as_site = pc.index_in(referring_sites(host.dictionary), site.dictionary).fill_null(-1).to_numpy()
    stayed = codes(site)[broadcast(host, as_site, -1) == codes(site)]
    is_own = (clicks > _OWN_SHARE * clicks.sum()) | (totals(stayed[stayed >= 0], size=count) > 0)
    return list(site.dictionary.filter(is_own).to_pylist())
