"""The model that tells people from robots which send a browser's agent.

A visitor is a person, a script that only fetches pages, or a robot that drives a real browser. The odds of a
person against each of the two are a prior, from the groups that the visitor belongs to, times the likelihood
ratio of what the visitor did. Nobody labels the log. As in learning from positive and unlabelled examples
(Elkan and Noto, 2008), a group holds robots as far as it shows fewer signs of a person than people do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from footfall.columns import Floats, Ints, Mask
from footfall.visits.visitors.effects import Factor, Observations, Window, fit_effects
from footfall.visits.visitors.evidence import HABITS, Arrival

# People differ from group to group, so each sign is expected only this much as often as it is measured.
_LOADING_MARGIN, _CLICKING_MARGIN, _ENGAGING_MARGIN = 0.8, 0.15, 0.2
# How many times as likely each sign is from a person as from a script, or from a robot with a browser.
_LOADS, _ICON, _ENGAGES = 1e5, 20, 20
# And so many clicks or more. Crawlers that send referrers go further than people do.
_BY_CLICKS = {0: 1, 1: 50, 2: 500, 4: 300, 8: 50, 16: 10}
# Prior log odds of a person against a script, by arrival, and then against a robot with a browser.
_BY_ARRIVAL = {
    Arrival.NONE: 1.5,
    Arrival.SEARCH: 4.5,
    Arrival.PLATFORM: 4.0,
    Arrival.OTHER_SITE: 2.5,
    Arrival.OWN_SITE: 2.0,
    Arrival.FORGED: 1.0,
    Arrival.UNKNOWN: 2.5,
}
_AGAINST_BROWSERS = 4.0
_CURRENT, _OLDEST = 0.9, 5  # a version this close to the usual one has no age, and beyond this no more
_AGEING = 3.0  # log odds lost as the version falls to 1/e of that
_USUAL_LIFT = 2.0  # an agent may be this much commoner in a group of people than on the site, as phones are
_CLONING = 5.0  # log odds lost as its lift grows e times beyond that
_OWNERS = 1.5  # the spread of their log odds: wider than networks', as most serve either homes or servers
_HABITUAL = 0.4  # of robots' days show some habit
_SCRIPT_REASONS = {
    "arrival": "visitors who arrive as it does seldom load embedded files or click",
    "depth": "visitors who click as far as it does seldom load embedded files",
    "source": "visitors from its referrer seldom load embedded files or click",
    "landing": "visitors who come straight to its page seldom load embedded files or click",
    "address": "visitors from its address seldom load embedded files or click",
    "crowding": "its address has many agents, and few load embedded files or click",
    "subnet": "visitors from its network seldom load embedded files or click",
    "network": "visitors from its network seldom load embedded files or click",
    "owner": "visitors from its network's owner seldom load embedded files or click",
    "agent": "visitors with its agent seldom load embedded files or click",
    "version": "its browser is out of date, and loads no embedded files",
}
_SWARM_REASONS = {
    **dict.fromkeys(
        ("agent", "owner", "network", "subnet", "odd"),
        "it is one of many alike that never click or come by a link",
    ),
    "address": "its address keeps coming, and never clicks or comes by a link",
    "clones": "it comes again and again with one agent from one network or referrer, and never clicks",
    "forged": "it gives a referrer that no browser would give",
    "version": "its browser is long out of date",
}
PERSON_REASONS = (
    "it loads embedded files, and clicks or comes by a link",
    "it loads embedded files",
    "it clicks from page to page",
    "it comes by a link, though it loads no embedded files",
    "it comes straight for a download",
    "nothing shows a robot, though it loads no embedded files and has no referrer",
)
ROBOT_REASONS = (*(habit.reason for habit in HABITS), *_SCRIPT_REASONS.values(), *_SWARM_REASONS.values())


@dataclass(frozen=True)
class Verdicts:
    probability: Floats  # that each visitor-day is a person's
    robot_reason: (
        Ints  # the strongest evidence against that, if it is under a half, as an index in ROBOT_REASONS
    )
    person_reason: Ints  # and for it, in PERSON_REASONS


def judge(evidence: pa.Table) -> Verdicts:
    """Weigh the rows that `visitor_days` gave. Each verdict depends only on its own and earlier days."""
    rows = {name: evidence[name].to_numpy() for name in evidence.column_names}
    windows = {
        name: Window(rows["day"], rows[name]) for name in ("address", "subnet", "network", "owner", "agent")
    }
    site, own = Window(rows["day"]), Window(rows["day"], rows["visitor"])
    rows |= _derived(rows, own)
    weight = 1 / np.sqrt(own.sums())  # one visitor's days are alike
    plain = rows["can_load"] & (rows["habits"] == 0)
    samples = (plain & some for some in (True, rows["clicks"] > 0, rows["is_led"], rows["reads"]))
    loading = _rate(rows["loads"], site, *samples)
    shows_files = rows["shows_files"] = np.minimum(1, 2 * loading)
    habits, files = _habits(rows, site, shows_files), _files(rows, loading)
    signs, habit_ratio = _with_clicks(files, rows, site, plain), habits.sum(axis=0)

    # Habits count against a visitor's groups only as far as people can speak for a group by loading files.
    # Against its neighbours they always count, and then so must their absence.
    of_kind = Observations(signs.log_ratio + habit_ratio * shows_files, signs.information)
    either_way = np.where(habit_ratio < 0, habit_ratio, -np.log1p(-_HABITUAL) * (1 - shows_files))
    of_neighbours = Observations(signs.log_ratio + either_way, np.maximum(signs.information, _HABITUAL))
    effects = fit_effects(_script_factors(rows, windows, files, of_neighbours), of_kind, weight)
    against_script = sum(effects.values()) + signs.log_ratio + habit_ratio

    is_browser = against_script > 0
    rows["cloning"] = _cloning(rows, site, own, windows, is_browser)
    engagement = _engagement(rows, site, windows["agent"], is_browser)
    swarms = fit_effects(_swarm_factors(rows, windows), engagement, weight * is_browser)
    against_browser = sum(swarms.values()) + engagement.log_ratio + habit_ratio

    odds_against = np.exp(-np.clip([against_script, against_browser], -30, 30)).sum(axis=0)
    doubted, robot_reason = np.flatnonzero(odds_against > 1), np.zeros(len(weight), np.int8)
    is_script = (against_script < against_browser)[doubted]
    swarms["agent"] -= _AGAINST_BROWSERS
    terms = [
        *(2 * habits[:, doubted]),  # what a visitor did explains more than what others did
        *(np.where(is_script, effects[name][doubted], 0) for name in _SCRIPT_REASONS),
        *(np.where(is_script, 0, swarms[name][doubted]) for name in _SWARM_REASONS),
    ]
    robot_reason[doubted] = np.argmin(terms, axis=0)
    loads, clicks, is_referred = rows["loads"], rows["clicks"] > 0, ~rows["is_direct"]
    shown = [loads & (clicks | is_referred), loads, clicks, is_referred, ~rows["can_load"]]
    return Verdicts(
        1 / (1 + odds_against), robot_reason, np.select(shown, list(range(len(shown))), len(shown))
    )


def _derived(rows: Mapping[str, Any], own: Window) -> dict[str, Any]:
    """The columns that depend on other rows, or that several factors use."""
    loads, major = own.sums(rows["loads"]) > 0, rows["major"].astype(float)  # since then, they may be cached
    # A browser's age is measured against the versions of its kind that load embedded files on this site.
    family = Window(rows["day"], rows["family"])
    usual = family.sums(major * loads) / np.maximum(family.sums(loads), 1)
    is_direct = np.isin(rows["arrival"], [Arrival.NONE, Arrival.UNKNOWN])
    depth = np.digitize(rows["clicks"], list(_BY_CLICKS)) - 1
    return {
        "depth": depth,
        "click_ratio": np.log(list(_BY_CLICKS.values()))[depth],
        "loads": loads,
        "age": np.log(np.clip(_CURRENT * usual / np.maximum(major, 1), 1, _OLDEST)),
        "is_led": np.isin(rows["arrival"], [Arrival.SEARCH, Arrival.PLATFORM]),
        "is_direct": is_direct,
        "is_linked": np.isin(rows["arrival"], [Arrival.SEARCH, Arrival.PLATFORM, Arrival.OTHER_SITE]),
        "is_odd": rows["has_query"] & (Window(rows["day"], rows["landing"]).sums() <= own.sums()),
    }


def _rate(shows: Mask, site: Window, *samples: Any) -> Floats:
    """How often people show a sign: the highest rate in any of these samples, since robots only lower it."""
    return np.asarray(
        np.max([site.sums(shows * sample) / (site.sums(sample) + 1) for sample in samples], axis=0)
    )


def _files(rows: Mapping[str, Any], loading: Floats) -> Observations:
    """Loading embedded files, as evidence of a person against a script."""
    expected = _LOADING_MARGIN * loading * rows["can_load"]
    ratio = np.select([rows["loads"], rows["loads_icon"]], [_LOADS, _ICON], 1 - expected)
    return Observations(np.log(ratio), expected)


def _with_clicks(files: Observations, rows: Mapping[str, Any], site: Window, plain: Mask) -> Observations:
    """Add clicks as evidence, as far as the site has no files to go by."""
    clicks, need = rows["clicks"] > 0, 1 - rows["shows_files"]
    rate = _rate(clicks, site, plain, plain & rows["loads"], plain & rows["is_led"])
    expected = _CLICKING_MARGIN * rate * rows["can_load"] * need
    log_ratio = files.log_ratio + np.where(clicks, rows["click_ratio"] * need, np.log1p(-expected))
    return Observations(log_ratio, 1 - (1 - files.information) * (1 - expected))


def _engagement(rows: Mapping[str, Any], site: Window, agent: Window, is_browser: Mask) -> Observations:
    """Clicking or coming by a link, as evidence of a person against a robot with a browser."""
    engages = (rows["clicks"] > 0) | (rows["is_linked"] & (rows["cloning"] == 0))
    # Each agent counts about alike, so that a swarm cannot set the standard.
    sample = is_browser * rows["can_load"] * np.minimum(1, 5 / np.maximum(agent.sums(is_browser), 1))
    expected = _ENGAGING_MARGIN * _rate(engages, site, sample) * (rows["can_load"] & ~rows["is_tagged"])
    return Observations(np.where(engages, np.log(_ENGAGES), np.log1p(-expected)), expected)


def _cloning(
    rows: Mapping[str, Any], site: Window, own: Window, windows: Mapping[str, Window], is_browser: Mask
) -> Floats:
    """How far a row's agent goes with its network or referring site, where none of those alike clicks.

    People's browsers have little to do with where they come from, but a robot's copies all have one. The
    measure is the log of the agent's lift in the group against the rest of the site, times the chance that so
    many people would have shown a click.
    """
    day, agent, clicks = rows["day"], rows["agent"], rows["clicks"] > 0
    # A person may open a bookmark every day, but does not follow the same link every day.
    count = is_browser * rows["can_load"] / np.where(rows["is_linked"], 1, own.sums())
    everyone, with_agent, clicking = (
        site.sums(count),
        windows["agent"].sums(count),
        _rate(clicks, site, count),
    )
    cloning, is_from_site = np.zeros(len(day)), np.isin(rows["arrival"], [Arrival.OTHER_SITE, Arrival.FORGED])
    for group, applies in ((rows["network"], True), (rows["source"], is_from_site)):
        alike, in_group = Window(day, group ^ (agent >> 1)), Window(day, group).sums(count)
        copies = alike.sums(count)
        expected = in_group * (with_agent - copies + 1) / (everyone - in_group + 1)
        log_lift = np.log(np.maximum(copies / (expected + 1) / _USUAL_LIFT, 1))
        is_judged = applies & (group != 0) & rows["can_load"] & (alike.sums(clicks) == 0)
        cloning = np.maximum(cloning, is_judged * log_lift * (1 - (1 - clicking) ** copies))
    return cloning


def _habits(rows: Mapping[str, Any], site: Window, shows_files: Floats) -> Floats:
    """Habits × rows: the log likelihood ratio of each habit that a row shows.

    A habit counts less, and then not at all, as it becomes the norm among the likeliest people: those who
    click, or else those who load embedded files, or else everyone. So made-up times condemn nobody.
    """
    clicks, loads = rows["clicks"] > 0, rows["loads"]
    tiers = [(site.sums(sample) > 0, sample, 2) for sample in (clicks, loads)] + [(True, True, 0)]
    holds = {None: 1, "no files": np.where(loads, 0, shows_files), "referrers": tiers[0][0]}
    ratios = np.zeros((len(HABITS), len(clicks)), np.float32)
    for bit, habit in enumerate(HABITS):
        if (shows := (rows["habits"] >> bit & 1) > 0).any():
            could = (rows["possible_habits"] >> bit & 1) > 0
            rates = [
                site.sums(shows & could & sample) / np.maximum(site.sums(could & sample) + more, 1)
                for _, sample, more in tiers
            ]
            norm = np.select([np.broadcast_to(exists, len(shows)) for exists, _, _ in tiers], rates)
            ratios[bit] = shows * np.log(habit.likelihood_ratio) * np.clip(2 - 4 * norm, 0, 1)
            ratios[bit] *= holds[habit.needs]
    return ratios


def _script_factors(
    rows: Mapping[str, Any], windows: Mapping[str, Window], files: Observations, of_neighbours: Observations
) -> dict[str, Factor]:
    day, arrival, age = rows["day"], rows["arrival"], rows["age"]
    kind, prior = (
        Window(day, arrival, rows["can_load"], rows["is_odd"]),
        np.array([_BY_ARRIVAL[kind] for kind in Arrival]),
    )
    crowding = np.digitize(rows["agents_at_address"], [2, 3, 5]) + rows["beside_robot"]
    return {
        "arrival": Factor(kind, 3, prior[arrival]),
        # Where people load files, those show how far clicks can be trusted, so clicks are only a prior.
        "depth": Factor(
            Window(day, rows["depth"]), 2, rows["click_ratio"] * rows["shows_files"], rows["depth"] > 0, files
        ),
        "source": Factor(Window(day, rows["source"]), 1.5, applies=arrival == Arrival.OTHER_SITE),
        "address": Factor(windows["address"], 2, observed=of_neighbours),
        "crowding": Factor(Window(day, crowding), 1, -0.3 * crowding, crowding > 0),
        "subnet": Factor(windows["subnet"], 1.2, applies=rows["subnet"] != 0, observed=of_neighbours),
        "network": Factor(windows["network"], 1, applies=rows["network"] != 0, observed=of_neighbours),
        "owner": Factor(windows["owner"], _OWNERS, applies=rows["owner"] != 0, observed=of_neighbours),
        "agent": Factor(windows["agent"], 1.2, applies=rows["agent"] != 0),
        "version": Factor(Window(day, age > 0.25, rows["is_led"]), 1, -_AGEING * age, age > 0),
        "landing": Factor(Window(day, rows["landing_path"]), 1, applies=rows["is_direct"]),
    }


def _swarm_factors(rows: Mapping[str, Any], windows: Mapping[str, Window]) -> dict[str, Factor]:
    """Group only by what says nothing of a visitor's aim: people who want one page may all leave at once."""
    day, age = rows["day"], rows["age"]
    return {
        "agent": Factor(windows["agent"], 1.2, _AGAINST_BROWSERS),
        "network": Factor(windows["network"], 1, applies=rows["network"] != 0),
        "owner": Factor(windows["owner"], _OWNERS, applies=rows["owner"] != 0),
        "subnet": Factor(windows["subnet"], 1, applies=rows["subnet"] != 0),
        "address": Factor(windows["address"], 1),
        "forged": Factor(Window(day, rows["source"]), 1, -3, rows["arrival"] == Arrival.FORGED),
        "version": Factor(Window(day, age > 0.25), 1, -_AGEING * age, age > 0),
        "clones": Factor(Window(day), 0.1, -_CLONING * rows["cloning"], rows["cloning"] > 0),
        "odd": Factor(Window(day, rows["is_odd"]), 1, applies=rows["is_odd"]),
    }
