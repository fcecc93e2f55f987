import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import column, line, visit_lines
from hypothesis import given
from hypothesis import strategies as st
from msgspec import to_builtins
from msgspec.structs import replace

import footfall
from footfall.recommend.inputs.mentions import mentions
from footfall.recommend.lookup import Lookup
from footfall.recommend.pages import href_of, titles_of
from footfall.recommend.ranker.core import top_k
from footfall.recommend.ranker.learning import metrics
from footfall.recommend.recommender import Recommender
from footfall.settings import Settings
from footfall.store.manifest import Manifest
from footfall.visits.pages.names import names_among

LIBRARY = ["/library/", "/library/loans/overview.html"]


def urls(result, pages, **options):
    return [page.url for page in Recommender(result.store).recommend(pages, **options).pages]


def saved(result):
    return to_builtins(replace(Manifest.read(result.store).recommender, tables={}, inputs=""))


def test_a_visit_gets_its_profile_and_that_profiles_pages(demo, recommender):
    found = recommender.recommend(LIBRARY)
    assert found.profile_id == demo.assign([LIBRARY]).labels[0]
    assert "library" in found.profile_name.lower()
    assert found.profile_chance > 0.5
    assert all(
        page.url.startswith("/library/") and page.title.startswith("Library") for page in found.pages[:3]
    )
    assert [page.score for page in found.pages] == sorted((page.score for page in found.pages), reverse=True)


def test_the_first_click_and_no_click_are_answered(recommender):
    assert recommender.recommend(["/housing/"]).pages[0].url.startswith("/housing/")
    found = recommender.recommend([])
    assert (found.profile_id, found.pages[0].reason) == (None, "Popular on this site")


def test_an_unknown_page_counts_as_one_of_its_folder(long_visits):
    result = footfall.mine(long_visits, report=None, rules="none")
    assert urls(result, ["/housing/rents/brand-new.html"])[0].startswith("/housing")


def test_the_home_page_is_no_answer_to_an_unknown_page(recommender):
    assert "/" not in [page.url for page in recommender.recommend(["/nowhere"]).pages]
    assert recommender.recommend(["/library/brand-new.html"]).pages[0].url.startswith("/library")


def test_a_page_that_is_read_just_now_beats_those_that_were_once_popular(mine):
    old = [[f"/a/{number % 7}", f"/old/{number % 40}"] for number in range(4000)]
    result = mine(visit_lines(old + [[f"/a/{number % 7}", "/z/today"] for number in range(60)]), rules="none")
    assert "/z/today" in urls(result, ["/unseen/page"], top=10)


@pytest.mark.parametrize(
    "spelled",
    ["/library", "/library/index.html", "https://example.org/library/?utm_source=x#top", "//%6cibrary"],
)
def test_a_page_is_known_by_any_spelling(recommender, spelled):
    assert recommender.recommend([spelled]) == recommender.recommend(["/library/"])


@given(st.lists(st.text("a.~( %;?/", max_size=4) | st.just("index.html"), min_size=1, max_size=3))
def test_the_quick_way_to_a_name_agrees_with_the_full_one(steps):
    address = "/" + "/".join(steps)
    (name,) = names_among(pa.array([address]), pa.array([], pa.string()), Settings()).to_pylist()
    assert Lookup([name, "/*"], ["", ""], Settings()).page_ids([address], "") == [0]


@given(st.data())
def test_suggestions_are_new_distinct_and_the_same_however_many(recommender, data):
    public = [page.url for page in recommender.public_pages()]
    seen = data.draw(st.lists(st.sampled_from(public) | st.text(), max_size=40))
    found = [page.url for page in recommender.recommend(seen, top=1000).pages]
    assert len(found) == len(set(found)) >= len(public) - len(seen)
    assert set(found) <= set(public) - set(seen)
    assert [page.url for page in recommender.recommend(seen, top=7).pages] == found[:7]


def test_batches_and_threads_give_the_same_answers(recommender):
    visits = [["/", page.url] for page in recommender.public_pages()] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(recommender.recommend, visits)) == list(recommender.recommend_many(visits))


def test_the_way_to_a_page_decides_what_follows_it(mine):
    result = mine(visit_lines([["/a", "/hub", "/x"], ["/b", "/hub", "/y"], ["/a", "/hub", "/x"]] * 80))
    assert urls(result, ["/a", "/hub"])[0] == "/x"
    assert urls(result, ["/b", "/hub"])[0] == "/y"
    assert urls(result, ["/hub"])[0] == "/x"
    assert saved(result)["evaluation"]["scores"]["footfall"] == {"hit_rate": 1, "mrr": 1}


def test_the_weights_are_learned(mine):
    """Held-out visits show that people here read on to the next chapter, whatever came next before."""
    chapters = [f"/chapter-{number:03}" for number in range(400)]
    earlier = [[page] for page in chapters] * 2 + [[page, "/help"] for page in chapters]
    assert urls(mine(visit_lines(earlier)), ["/chapter-350"])[0] == "/help"
    later = list(pairwise(chapters[:320]))
    assert urls(mine(visit_lines(earlier + later)), ["/chapter-350"])[0] == "/chapter-351"


def test_each_mine_measures_itself_on_the_latest_visits(demo):
    found = saved(demo)["evaluation"]
    later = (
        f"select count(*) from sessions where robot is null and started >= '{found['since']}'::timestamptz"
    )
    assert column(demo, later) == [found["visits"]]
    ours, profiles, popularity = (
        found["scores"][name]["mrr"] for name in ("footfall", "profiles", "popularity")
    )
    assert ours > profiles > popularity
    assert ours > 2 * popularity


def test_the_measure_knows_nothing_of_the_visits_that_it_holds_out(mine):
    """The last 15% of the clicks go to a page that no earlier visit has."""
    found = saved(mine(visit_lines([["/a", "/b"]] * 340 + [["/a", "/new"]] * 60)))["evaluation"]
    assert (found["visits"], found["clicks"]) == (60, 60)
    assert {score["hit_rate"] for score in found["scores"].values()} == {0}


def test_few_visits_are_not_measured_but_still_used(mine):
    result = mine(visit_lines([["/a", "/b"]] * 3))
    assert "evaluation" not in saved(result)
    assert urls(result, ["/a"]) == ["/b"]


def test_scores_are_as_defined():
    assert metrics(np.array([1, 5, 10, 21])) == {"hit_rate": 0.5, "mrr": 0.325}


def test_the_thread_count_changes_nothing(demo_logs):
    one, many = (footfall.mine(demo_logs, report=None, rules="none", threads=count) for count in (1, 4))
    assert saved(one) == saved(many)


@given(st.lists(st.floats(0, 4, width=32), max_size=60), st.integers(1, 20))
def test_the_best_are_those_of_a_plain_sort(values, most):
    best = np.zeros(most, np.int32)
    size = top_k(np.array(values, np.float32), len(values), best, most)
    assert (
        list(best[:size])
        == sorted((n for n, value in enumerate(values) if value), key=lambda n: -values[n])[:most]
    )


def test_a_text_mentions_the_pages_whose_whole_titles_it_has():
    titles = pa.array(["New York", "York", "Éire", "Twice", "Twice", "", "New Yorker"])
    texts = pa.array(["From “NEW york” twice to ÉIRE, and new York again", "Yorkshire"])
    ((sources, targets),) = mentions(titles, [(np.array([7, 8]), texts)])
    assert (list(sources), list(targets)) == ([7, 7, 7], [1, 0, 2])


def test_a_page_with_no_moves_leads_to_what_it_mentions(mine, write):
    for name in "alder", "birch", "cedar", "larch", "maple", "rowan", "willow", "yew":
        write(
            f"<title>{name}</title><p>All about the {name}. {'It grows by the yew.' * (name == 'alder')}",
            f"site/{name}.html",
        )
    result = mine(visit_lines([[f"/{file.stem}"] for file in Path("site").iterdir()] * 3), site="site")
    assert Recommender(result.store).recommend(["/alder"]).pages[0][2:4] == (
        "yew",
        "Mentioned in what you read",
    )


def test_pages_named_by_their_query(mine):
    result = mine(
        visit_lines([["/index.php?id=1", "/index.php?id=2&utm_source=x"], ["/", "/index.php?id=3"]] * 5)
    )
    (page,) = Recommender(result.store).recommend(["/?utm_medium=y&id=1"], top=1).pages
    assert page.href == "/index.php?id=2"


def test_suggestions_stay_on_one_host(mine):
    visits = [["/", "/shop"]] * 4 + [["/", "/manual"]] * 6
    hosts = ["shop.example"] * 8 + ["docs.example"] * 12
    result = mine([f"{host}:443 {text}" for host, text in zip(hosts, visit_lines(visits), strict=True)])
    assert urls(result, ["/"]) == ["docs.example/manual"]
    assert (
        urls(result, ["/"], host="shop.example")
        == urls(result, ["https://shop.example/"])
        == ["shop.example/shop"]
    )


@pytest.mark.parametrize(
    ("url", "served", "href"),
    [
        ("/a", "/a/", "/a/"),
        ("/100%/a%2Fb", None, "/100%25/a%2Fb"),
        ("/a", "/a/index.html", "/a/index.html"),
        ("/a", "/a;jsessionid=7", "/a"),
        ("/evil.example", "//evil.example", "/evil.example"),
        ("/\\evil.example", None, "/%5Cevil.example"),
        ('example.org/é "x"?q=a b', None, "/%C3%A9%20%22x%22?q=a%20b"),
    ],
)
def test_a_link_is_a_path_on_the_site(url, served, href):
    assert href_of(url, served) == href


def test_titles():
    names = ["/a", "/b", "/c", "/", "/wiki/Ancient_Greece", "/p/17"]
    read = ["A | College", "B - old | College", "C | College", None, "", None]
    assert titles_of(names, read) == ["A", "B - old", "C", "Home", "Ancient Greece", "/p/17"]


def test_the_command_prints_the_profile_and_each_pages_title_and_reason(run, demo, recommender):
    found = recommender.recommend(LIBRARY, top=2)
    status, said, _ = run("recommend", "--store", demo.store, *LIBRARY, "--top", 2)
    assert (status, said.count("\n")) == (0, 5)
    assert all(text in said for text in (found.profile_name, *found.pages[1][2:4], found.pages[1].url))
    as_json = json.loads(run("recommend", "--store", demo.store, *LIBRARY, "--top", 2, "--format", "json")[1])
    assert as_json["pages"] == [page._asdict() for page in found.pages]


@pytest.fixture
def piped(run, demo, monkeypatch):
    def piped(data):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return run("recommend", "--store", demo.store, "-")

    return piped


def test_each_line_of_input_gets_a_line_of_json(piped, recommender):
    visits = [LIBRARY, [], ["/nowhere", "\ud800"]] * 1000
    status, said, _ = piped("\r\n".join(map(json.dumps, visits)).encode())
    expected = [[page._asdict() for page in found.pages] for found in recommender.recommend_many(visits)]
    assert (status, list(map(json.loads, said.splitlines()))) == (0, expected)


def test_a_title_in_a_line_of_json_cannot_drive_the_terminal(run, mine, monkeypatch):
    result = mine(visit_lines([["/", "/a%E2%80%AEb"]] * 3))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'["/"]')))
    said = run("recommend", "--store", result.store, "-")[1]
    assert said.isascii()
    assert json.loads(said)[0]["title"] == "A\u202eb"


@pytest.mark.parametrize("bad", [b"/a", b"[1]", b'"/a"', b"\xff", b"[" * 50_000, b"x" * (2 << 20)], ids=len)
def test_a_bad_line_is_named_after_the_good_ones_are_answered(piped, bad):
    status, said, error = piped(b'["/"]\n' + bad + b"\n")
    assert (status, said.count("\n")) == (1, 1)
    assert "line 2" in error


def test_what_cannot_be_answered_says_why(run, ingest, mine, demo):
    assert "footfall mine --store" in run("recommend", "--store", ingest([line()]).store, "/")[2]
    robots = mine([line(agent="Googlebot/2.1")])
    assert "no visits by people" in run("recommend", "--store", robots.store, "/")[2]
    assert "no store at" in run("serve", "--store", "nowhere")[2]
    assert "from 1 to 1,000" in run("recommend", "--store", demo.store, "--top", 0)[2]
    assert not Path("nowhere").exists()
