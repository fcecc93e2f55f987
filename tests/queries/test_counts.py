"""Stats, conditions and funnels, against a slow and obvious reference on the visits that a log was made of."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta
from fnmatch import fnmatchcase

import pytest
from helpers import FIREFOX, START, address, line

import footfall
from footfall.queries.goals import funnel
from footfall.queries.stats import stats
from footfall.settings import Settings
from footfall.store.manifest import Manifest
from footfall.store.query import connect, keep_in_memory
from footfall.store.selection import Selection

PHONE = "Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0"
PAGES = ["/", "/blog/a", "/blog/b", "/pricing", "/contact", "/thanks", "/guide.pdf"]
GOALS = {"sent": "POST /contact", "guide": "/*.pdf"}


@dataclass(frozen=True)
class Visit:
    visitor: int
    device: str
    events: list  # each a second, a site, a method, a page and a status

    @property
    def views(self):
        return [event for event in self.events if event[2] == "GET"]

    def took(self, steps):
        events = iter(self.events)
        return all(any(is_step(event, step) for event in events) for step in steps)

    def values(self, name):
        start = START + timedelta(seconds=self.views[0][0])
        if name in ("page", "goal"):
            goals = {goal for goal, step in GOALS.items() if self.took([step])}
            return goals if name == "goal" else {view[3] for view in self.views}
        own = {"device": self.device, "entry_page": self.views[0][3], "exit_page": self.views[-1][3]}
        return {(own | {"day": start.date(), "hour": start.hour})[name]}


def is_step(event, step):
    method, _, pattern = step.rpartition(" ")
    return event[2] == (method or "GET") and event[4] < 400 and fnmatchcase(event[3], pattern)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A store and its visits. Forms are sent in the same second as the pages around them."""
    rng, visits, lines = random.Random(0), [], []
    for number in range(300):
        visitor, second, events = number % 220, 700 * number + rng.randrange(600), []
        for page in rng.sample(PAGES, rng.randint(1, 6)):
            events.append((second, "a.org", "GET", page, 200))
            if rng.random() < 0.3:
                events.append((second, "a.org", "POST", "/contact", rng.choice([200, 302, 422])))
            second += 0 if events[-1][2] == "POST" else rng.randrange(20, 900)
        visits.append(Visit(visitor, "desktop" if visitor % 3 else "mobile", events))
        agent = FIREFOX if visitor % 3 else PHONE
        lines += [
            (at, f"{host} {line(page, at, address(visitor + 1), status, agent, method=method)}")
            for at, host, method, page, status in events
        ]
    folder = tmp_path_factory.mktemp("counts")
    (folder / "access.log").write_text("".join(text for _, text in sorted(lines, key=lambda pair: pair[0])))
    options = {"store": folder / "store", "goals": GOALS, "person": "0.0.0.0/0"}
    return footfall.ingest(folder / "access.log", **options), visits


@pytest.fixture(scope="module")
def ask(site):
    """Ask one open connection, as a server does."""
    store = site[0].store
    manifest = Manifest.read(store)
    with connect(store, manifest) as database:
        keep_in_memory(database)

        def ask(query, options, *arguments):
            selection = Selection.of(Settings.read(options, None, manifest.settings), manifest)
            return query(database, manifest, selection, *arguments).to_pylist()

        yield ask


PERIOD = {"since": "2026-03-11T00:00", "until": "2026-03-12T07:00"}
SELECTIONS = [
    ({}, lambda visit: True),
    (PERIOD, lambda visit: True),
    (
        {"where": ["device=Phone", "page!=/blog/*"]},
        lambda visit: visit.device == "mobile" and not visit.took(["/blog/*"]),
    ),
    ({"where": "goal=sent", **PERIOD}, lambda visit: visit.took(["POST /contact"])),
    ({"where": {"entry_page": "/*i*"}, "host": "a.org", **PERIOD}, lambda visit: "i" in visit.views[0][3]),
]


def selected(visits, options, is_wanted):
    low, high = (14 * 3600, 45 * 3600) if "since" in options else (0, 10**9)
    cut = (
        replace(visit, events=[event for event in visit.events if low <= event[0] < high]) for visit in visits
    )
    return [visit for visit in cut if visit.views and is_wanted(visit)]


@pytest.mark.parametrize(("options", "is_wanted"), SELECTIONS)
def test_stats_are_as_counted_by_hand(site, ask, options, is_wanted):
    visits = selected(site[1], options, is_wanted)
    for by in (["device", "day"], ["page", "hour"], ["exit_page", "entry_page"], ["goal", "device"]):
        rows = ask(stats, options, by)
        groups = {
            (one, other) for visit in visits for one in visit.values(by[0]) for other in visit.values(by[1])
        }
        assert {(row[by[0]], row[by[1]]) for row in rows if row["visits"]} == groups and groups
        for row in (row for row in rows if row["visits"]):
            own = [visit for visit in visits if all(row[name] in visit.values(name) for name in by)]
            among = [visit for visit in visits if visit.device == row["device"]] if "goal" in by else own
            expected = {
                "visits": len(own),
                "visitors": len({visit.visitor for visit in own}),
                "page_views": sum(
                    row.get("page", view[3]) == view[3] for visit in own for view in visit.views
                ),
                "bounce_rate": sum(len(visit.views) == 1 for visit in own) / len(own),
                "duration": sum(visit.views[-1][0] - visit.views[0][0] for visit in own) / len(own),
                "goal_rate": sum(bool(visit.values("goal")) for visit in own) / len(among),
            }
            if "page" in by:
                expected["exits"] = sum(visit.views[-1][3] == row["page"] for visit in own)
            assert {name: row[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("options", "is_wanted"), SELECTIONS)
def test_funnels_are_as_followed_by_hand(site, ask, options, is_wanted):
    visits = selected(site[1], options, is_wanted)
    for steps in (
        ["/contact", "POST /contact", "/thanks*"],
        ["/*", "/blog/*", "/blog/*", "/blog/*"],
        ["POST /contact", "POST /contact", "/*.pdf"],
    ):
        expected = Counter(
            (visit.device, number)
            for visit in visits
            for number in range(1, len(steps) + 1)
            if visit.took(steps[:number])
        )
        rows = ask(funnel, options, steps, "device")
        assert Counter({(row["device"], row["number"]): row["visits"] for row in rows}) == expected
        assert [row["step"] for row in rows[: len(steps)]] == steps


@pytest.mark.parametrize(("options", "is_wanted"), SELECTIONS[1:])
def test_a_selection_narrows_every_table_alike(site, options, is_wanted):
    visits, result = selected(site[1], options, is_wanted), footfall.load(site[0].store, **options)
    views = sum(len(visit.views) for visit in visits)
    [row] = result.stats().to_pylist()
    assert (row["visits"], row["page_views"]) == (len(visits), views)
    assert (len(result.sessions), len(result.events)) == (len(visits), views)
    assert "where" in options or result.accounting["page"] == views


def test_the_store_remembers_goals_and_funnels(ingest, write):
    result = ingest([line("/a"), line("/b", 9)], goal="one=/a", funnels={"both": ["one", "/b"]})
    footfall.ingest(write([line("/c", 20)]), store=result.store, goal=["two=POST /x", "three=/c"])
    footfall.ingest(write([line("/d", 30)]), store=result.store, goal="three=")
    result = footfall.load(result.store)
    assert result.stats("goal").select(["goal", "visits"]).to_pydict() == {
        "goal": ["one", "two"],
        "visits": [1, 0],
    }
    assert result.funnel("both")["visits"].to_pylist() == [1, 1]
