import random
from pathlib import Path

import numpy as np
import pytest
from helpers import column, line, rows, visit_lines
from sklearn.metrics import adjusted_rand_score

import footfall
from benchmarks import synthetic
from benchmarks.planted import labels_of, profiles_of, recover
from footfall.demo.site import SHAPES, make_site
from footfall.demo.visits import make_visits
from footfall.profiles.mixture import auto


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("profiles", "sessions"), [(3, 1000), (20, 5000)])
def test_planted_profiles_are_recovered(shape, profiles, sessions):
    site = make_site(24, shape=shape, seed=profiles)
    count, agreement = recover(site, make_visits(site, sessions, profiles, seed=profiles))
    assert abs(count - profiles) <= profiles / 4
    assert agreement >= 0.9


def test_a_large_profile_is_not_cut_up_along_its_links():
    site = make_site(24, 40, seed=100)
    count, agreement = recover(site, make_visits(site, 20_000, 5, seed=100))
    assert count == 5
    assert agreement >= 0.95


@pytest.mark.parametrize("shape", ["tree", "flat"])
@pytest.mark.parametrize(("pages", "sessions", "local"), [(25, 300, 4), (25, 5000, 8), (200, 1500, 6)])
def test_pure_wandering_has_no_profile(shape, pages, sessions, local):
    site = make_site(12, pages, shape, local)
    assert (labels_of(site, make_visits(site, sessions, 3, background=1)) == -1).all()


def test_most_background_visits_fit_none():
    site = make_site(24)
    visits = make_visits(site, 4000, 4)
    assert (labels_of(site, visits)[visits.profile == -1] == -1).mean() > 0.75


@pytest.mark.parametrize("kind", synthetic.NULL_KINDS)
@pytest.mark.parametrize("count", [300, 3000])
def test_visits_with_no_structure_have_no_profile(kind, count):
    assert (profiles_of(synthetic.null_visits(kind, count, seed=count)) == -1).all()


@pytest.mark.parametrize("kind", synthetic.NULL_KINDS)
def test_profiles_are_counted_rightly_in_noise_and_with_visits_of_one_page(kind):
    visits, truth = synthetic.planted_visits(kind, 3000, 5, noise=0.4, seed=3, single=0.5)
    labels = profiles_of(visits)
    assert labels.max() + 1 == 5
    assert adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) >= 0.95
    assert (profiles_of(synthetic.shuffled_visits(visits, 3000, seed=0)) == -1).all()


def test_sessions_beyond_the_search_sample_are_placed(monkeypatch):
    monkeypatch.setattr(auto, "SEARCH_SAMPLE", 500)
    visits, truth = pooled(3000, 6)
    assert adjusted_rand_score(truth, profiles_of(visits)) == 1


def pooled(count, profiles, seed=0, hubs=()):
    """Visits that draw their pages from one pool each, with no links to follow."""
    chance = random.Random(seed)
    truth = [n % profiles for n in range(count)]
    own = (
        [f"/wiki/{chr(65 + pool % 26)}{'x' * (pool // 26)}_{page}" for page in chance.sample("abcdefghij", 4)]
        for pool in truth
    )
    return [[hub for hub in hubs if chance.random() < 0.7] + pages for pages in own], truth


def test_a_profile_whose_visitors_drift_between_two_parts_is_one():
    draw, (visits, truth) = random.Random(0), pooled(900, 2)
    for _ in range(600):
        part, pages = draw.randrange(2), []
        for _ in range(5):
            pages.append(f"/help/{part}/{draw.randrange(12)}")
            part = part if draw.random() < 0.75 else 1 - part
        visits.append(pages)
    assert adjusted_rand_score(truth + [2] * 600, profiles_of(visits)) == 1


def test_hubs_swallow_nothing(mine):
    visits, truth = pooled(600, 6, hubs=["/", "/search", "/about"])
    result = mine(visit_lines(visits + [["/"]] * 900))
    labels = column(result, "select coalesce(profile_id, 0) from sessions order by session_id")
    assert adjusted_rand_score(truth, labels[:600]) == 1
    assert set(labels[600:]) == {0}
    assert not {"Search", "About", "/"} & set(result.profiles["name"].to_pylist())


@pytest.mark.parametrize("folder", ["/", "/{}/"])
def test_visits_of_two_pages_that_share_none_stay_apart(folder, mine):
    visits = [
        [f"{folder.format(name)}{name}-{page}" for page in ("list", "top")]
        for name in ("books", "films", "games")
    ]
    assert column(mine(visit_lines(visits * 100)), "select sessions from profile_sizes") == [100] * 3


def test_numbered_pages_go_by_their_titles(mine, write):
    titles = ["Opening hours", "Late fees", "Campus map", "Bus times", "Exam dates", "Room bookings"]
    for number, title in enumerate(titles):
        write(f"<title>{title} | Example College</title><p>About {title}.", f"site/node/{number}.html")
    result = mine(
        visit_lines([f"/node/{2 * (n % 3) + step}" for step in (0, 1)] for n in range(90)), site="site"
    )
    assert set(result.profiles["name"].to_pylist()) == {
        f"{titles[first]} and {titles[first + 1]}" for first in (0, 2, 4)
    }


def test_many_profiles_are_all_found_and_grouped_by_where_they_go(mine):
    visits, truth = pooled(1500, 30)
    lines = visit_lines(
        [page.replace("wiki", f"wing{pool % 8}") for page in pages]
        for pages, pool in zip(visits, truth, strict=True)
    )
    result = mine(lines, report="report.html")
    assert rows(
        result, "select count(*), count(distinct name), count(distinct group_name) from profiles"
    ) == [(30, 30, 8)]
    assert column(result, "select count(distinct (group_id, entry_url[:7])) from profiles") == [8]
    assert column(result, "select group_name from profiles")[0] in Path("report.html").read_text()


@pytest.mark.parametrize("wanted", [1, 3, 8, 10])
def test_a_given_number_of_profiles(wanted, demo_logs):
    assert len(footfall.mine(demo_logs, profiles=wanted, report=None).profiles) == wanted


def test_pages_that_people_land_on_and_leave(mine):
    posts = [[f"/2020/01/post-{n}"] for n in range(60)]
    visits = posts + [["/2020/02/fix-your-wifi"]] * 40 + [[f"/recipes/{n % 20}"] for n in range(30)]
    assert rows(
        mine(visit_lines(visits)),
        "select name, sessions from profiles join profile_sizes using (profile_id) order by 2",
    ) == [("Recipes", 30), ("Fix your wifi", 40)]


def test_a_few_longer_visits_to_pages_that_people_land_on(mine):
    draw = random.Random(0)
    strays = [[f"/blog/{draw.randrange(150)}", f"/files/{draw.randrange(150)}"] for _ in range(40)]
    visits = [["/tool", "/tool/manual"]] * 15 + [["/tool"]] * 30 + [["/tool/manual"]] * 30 + strays
    labels = column(
        mine(visit_lines(visits)), "select coalesce(profile_id, 0) from sessions order by session_id"
    )
    assert set(labels[:75]) == {1}
    assert set(labels[75:]) == {0}


def test_one_visitors_habit_is_no_profile(mine):
    habit = [
        line(page, 9000 * day + 30 * step) for day in range(20) for step, page in enumerate(["/x/a", "/x/b"])
    ]
    assert len(mine(visit_lines(pooled(100, 2)[0]) + habit).profiles) == 2


def test_profiles_are_named_and_described(demo):
    library = next(profile for profile in demo.profiles.to_pylist() if profile["name"] == "Library")
    assert {"Admissions", "Research", "Jobs", "Sport"} < set(demo.profiles["name"].to_pylist())
    assert library["stability"] > 0.7
    assert library["usual_path"][:2] == [library["entry_url"], "/library"] == ["/", "/library"]
    assert library["exit_url"].startswith("/library")
    assert column(
        demo, f"select section from profile_sections where profile_id = {library['profile_id']} and lift > 2"
    ) == ["/library/*"]


def test_a_sessions_profile_is_its_strongest_membership(demo):
    strongest = (
        "select session_id, max(membership) as most, sum(membership) as total from memberships group by 1"
    )
    query = f"select bool_and(membership = most), max(total) from sessions left join memberships using (session_id, profile_id) left join ({strongest}) using (session_id) where profile_id is not null and membership is not null"
    assert rows(demo, query) == [(True, pytest.approx(1, abs=0.002))]
    assert column(
        demo,
        "select count(*) from sessions anti join memberships using (session_id, profile_id) where profile_id is not null",
    ) == [0]


def test_new_sessions_are_assigned_and_a_mixed_one_shows_as_mixed(demo):
    ids = dict(rows(demo, "select name, profile_id from profiles"))
    library = [
        "/library/",
        "https://example.org/library/loans/overview.html?utm_source=x",
        "/library/journals/overview.html",
    ]
    jobs = ["/jobs/index.html", "/jobs/salaries/overview.html", "/jobs/vacancies/overview.html"]
    placed = footfall.load(demo.store).assign([library, jobs[1:2], library + jobs, ["/nowhere"], ["/"], []])
    assert placed.labels[:2] + placed.labels[3:] == [ids["Library"], ids["Jobs"], None, None, None]
    memberships = [dict(zip(placed.profile_ids, row, strict=True)) for row in placed.memberships]
    assert memberships[0][ids["Library"]] > 0.9
    assert min(memberships[2][ids["Library"]], memberships[2][ids["Jobs"]]) > 0.3


def test_assigning_the_mined_sessions_gives_their_profiles(demo):
    visits, labels = zip(
        *rows(
            demo,
            "select list(url), any_value(profile_id) from sessions join session_urls using (session_id) join urls using (url_id) where robot is null group by session_id",
        ),
        strict=True,
    )
    assert np.mean(np.array(demo.assign(visits).labels) == np.array(labels)) > 0.95


def test_profiles_keep_their_numbers_and_given_names_as_logs_are_added(write):
    def numbers(result):
        return dict(rows(result, "select url[7], mode(profile_id) from profile_urls group by 1"))

    footfall.mine(
        write(visit_lines(pooled(90, 3)[0])),
        store="store",
        report=None,
        names={"2": "Second", "/wiki/C_a": "Cs"},
    )
    more = [visit for visit, truth in zip(*pooled(900, 5, seed=1), strict=True) if truth >= 2]
    footfall.ingest(write(entry.replace("/Mar/", "/Apr/") for entry in visit_lines(more)), store="store")
    assert footfall.load("store").assign([["/wiki/A_a", "/wiki/A_b"]]).labels != [None]
    before = {
        letter: footfall.load("store").assign([[f"/wiki/{letter}_a", f"/wiki/{letter}_b"]]).labels[0]
        for letter in "ABC"
    }
    second = footfall.mine(store="store", report=None)
    after, names = numbers(second), dict(rows(second, "select profile_id, name from profiles"))
    assert {letter: after[letter] for letter in "ABC"} == before
    assert {after["D"], after["E"]} == {4, 5}
    assert names[after["C"]] == "Cs"
    assert names[2] in ("Second", "Cs")


@pytest.mark.parametrize("method", ["auto", "fctmdd"])
def test_the_thread_count_changes_nothing(method, demo_logs, tmp_path):
    results = [
        footfall.mine(demo_logs, method=method, threads=threads, seed=5, report=f"{threads}.html")
        for threads in (1, 4)
    ]
    assert results[0].memberships == results[1].memberships
    assert (tmp_path / "1.html").read_bytes() == (tmp_path / "4.html").read_bytes()
