"""What the report says, on logs with one known thing in them."""

import json
from datetime import datetime
from functools import partial
from random import Random

import pytest
from helpers import FIREFOX, address, line, visit_lines

from footfall.report.content import content
from footfall.report.workspace import differs
from footfall.store.query import ask

SITE = "https://example.org"
IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 Version/18.5 Safari/604.1"
)
ANDROID = "Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0"
DAY = 86400


@pytest.fixture
def context_of(mine):
    def context_of(lines, **options):
        result = mine(lines, rules="none", **options)
        return ask(result.store, partial(content, warnings=[]))

    return context_of


def walk(number, pages, second=0, came_from="-", **options):
    """One visitor's clicks. A page is a path, or a path and its status."""
    lines, start = [], second + 7 * number
    for step, page in enumerate(pages):
        path, status = (page, 200) if isinstance(page, str) else page
        lines.append(
            line(
                path,
                start + 37 * step + step * step % 11,
                address(number + 1),
                status,
                referrer=came_from,
                **options,
            )
        )
        came_from = SITE + path if status == 200 else came_from
    return [*lines, line("/site.css", start, address(number + 1), referrer=SITE + "/", **options)]


def wandering(count=150, first=1000, second=0):
    random = Random(0)
    visits = ([f"/w/{it}" for it in random.sample(range(20), random.randint(2, 7))] for _ in range(count))
    return [it for number, pages in enumerate(visits, first) for it in walk(number, pages, second)]


def crowd(count, pages, first=0, **options):
    return [it for number in range(first, first + count) for it in walk(number, pages, **options)]


def counts(rows, key="name"):
    return {it[key]: it["count"] for it in rows}


def test_plain_browsing_has_nothing_to_fix(context_of):
    fixes = context_of(wandering(600))["fixes"]
    assert [fixes[it] for it in ("broken", "failing", "dead_ends", "to_and_fro")] == [[]] * 4


def test_a_broken_link_comes_with_the_page_that_has_it(context_of):
    report = context_of(
        wandering() + crowd(6, ["/w/1", "/guide/index.html", ("/guide/old?session=opensesame", 404), "/w/2"])
    )
    [link] = report["fixes"]["broken"]
    assert (link["name"], link["visitors"], link["sources"][0]["source"]) == ("/guide/old", 6, "/guide")
    assert report["fixes"]["failing"] == []
    assert report["findings"][0].claim == "Links to /guide/old are broken."


def test_a_broken_link_elsewhere_counts_though_no_visit_follows(context_of):
    lost = [
        line("/moved", it, address(it + 1), 404, agent, "https://blog.example.net/post")
        for it, agent in enumerate([FIREFOX, IPHONE, ANDROID])
    ]
    [link] = context_of(wandering() + lost)["fixes"]["broken"]
    assert link["sources"][0]["source"] == "blog.example.net/post"


def test_probes_robots_and_mended_links_are_no_faults(context_of):
    lines = wandering() + crowd(5, ["/w/1", ("/mended", 404)]) + walk(9, ["/mended"], DAY)
    for it in range(20, 26):
        lines += [
            line("/.env", it, address(it), 404, referrer="https://www.google.com/"),
            line("/gone", it, address(it), 404, f"Googlebot/2.{it}", "https://blog.example.net/"),
            line("/register", it, address(it), 404, f"{FIREFOX} {it}", SITE + "/"),
            line("/favicon.ico", 7 * (it - 20) + 1, address(it - 19), 404, referrer=SITE + "/w/1"),
            line("/typo", it, address(it), 404),
        ]
    assert context_of(lines)["fixes"]["broken"] == []


def test_a_missing_page_is_named_with_the_query_that_makes_it_missing(context_of):
    lines = wandering() + crowd(
        6, ["/shop.php", "/w/1", ("/shop.php?shelf=9&token=opensesame", 404), "/w/2"], 0
    )
    lines += crowd(6, ["/shop.php"], 10, second=-60) + crowd(
        4, ["/w/3", "/news?id=1", "/w/4", ("/news?id=2&utm_id=a", 404)], 300
    )
    lines += crowd(4, ["/w/5", "/news?id=3"], 400)
    names = [it["name"] for it in context_of(lines)["fixes"]["broken"]]
    assert names == ["/shop.php?shelf=9&token=…", "/news?id=2"]


def test_a_probe_by_a_script_that_passes_for_a_person_is_no_fault(context_of):
    probes = [
        it
        for it in crowd(12, ["/", ("/join?as=admin", 404), ("/join/now", 404), "/join"])
        if ".css" not in it
    ]
    report = context_of(wandering() + probes, person="240.0.0.0/24")
    assert (report["site"]["visits"], report["fixes"]["broken"], report["fixes"]["failing"]) == (162, [], [])


def test_links_and_their_sources_go_by_the_people_affected(context_of):
    lines = wandering() + crowd(3, ["/w/7", "/w/8", "/w/9", ("/gone", 404)], 200)
    for number in range(5):  # five spellings of one page
        lines += crowd(1, [f"/w/1?utm_id={number}", ("/gone", 404)], 100 + number)
    for number in range(2, 6):
        lines += crowd(1, [f"/w/{number}", ("/gone", 404)], number)
    report = context_of(lines + crowd(14, ["/w/0", "/w/2", ("/logo.png", 404)], 300))
    image, page = report["fixes"]["broken"]
    assert (image["visitors"], page["visitors"]) == (14, 12)
    assert [(it["source"], it["visitors"]) for it in page["sources"]] == [("/w/1", 5), ("/w/9", 3)] + [
        (f"/w/{it}", 1) for it in range(2, 6)
    ]
    assert report["findings"][0].evidence == "12 visitors got “not found” for it, 5 of them from /w/1."


def test_a_redirect_mends_a_link_only_if_it_is_new(context_of):
    lines = wandering() + crowd(4, ["/w/1", ("/a", 301), ("/a", 404), ("/b", 404), "/w/2"])
    lines += [line(it, DAY, status=301) for it in ("/a", "/b")]
    assert [it["name"] for it in context_of(lines)["fixes"]["broken"]] == ["/a"]


def test_one_click_in_a_short_log_shows_a_broken_link(context_of):
    [link] = context_of(walk(1, ["/", ("/gone", 404)]))["fixes"]["broken"]
    assert (link["name"], link["sources"][0]["source"]) == ("/gone", "/")


def test_broken_links_show_behind_a_proxy(context_of):
    lines = wandering()
    for number, agent in enumerate([FIREFOX, IPHONE, ANDROID]):
        lines += crowd(2, ["/w/1", ("/gone", 404)], 5 * number, agent=agent)
    report = context_of(
        [f"172.70.0.{place % 9 + 1} {it.partition(' ')[2]}" for place, it in enumerate(lines)]
    )
    assert (report["site"]["visits"], [it["name"] for it in report["fixes"]["broken"]]) == (0, ["/gone"])


def test_behind_a_proxy_people_are_unknown_but_pages_and_sources_are_not(mine):
    lines = crowd(1, ["/mine"], 50, came_from="https://private.example.net/")
    for number, agent in enumerate([FIREFOX, IPHONE, ANDROID]):
        lines += crowd(8, ["/a", "/b"], 10 * number, came_from="https://www.google.com/", agent=agent)
    result = mine([f"172.70.0.1 {it.partition(' ')[2]}" for it in lines], report="report.html")
    page = result.report.read_text()
    assert "<dt>Visits by people</dt><dd>unknown</dd>" in page and "they are missing here" in page
    assert "Sessions by people: unknown" in str(result) and "0 sessions" not in str(result)
    assert "/mine" not in page and "private.example" not in page
    result.write_report("digest.json")
    digest = json.loads(result.report.read_text())
    assert (digest["visits"], digest["page_views"], digest["findings"][0]["kind"]) == (
        None,
        49,
        "hidden_visitors",
    )
    assert [(it["name"], it["page_views"]) for it in digest["pages"] + digest["channels"]] == [
        ("/a", 24),
        ("/b", 24),
        ("Search engines", 24),
        ("Other sites", 1),
    ]


def test_without_referrers_the_page_before_is_named(context_of):
    lines = [
        line(path, 30 * step, address(it + 1), status)
        for it in range(4)
        for step, (path, status) in enumerate([("/a", 200), ("/b", 200), ("/c", 404)])
    ]
    assert context_of(lines)["fixes"]["broken"][0]["sources"][0]["source"] == "/b"


def test_a_section_that_fails(context_of):
    [section] = context_of(wandering() + crowd(12, ["/shop/a", ("/shop/b", 500), "/w/1"]))["fixes"]["failing"]
    assert (section["section"], section["status"], section["share"]) == ("/shop", 500, 0.5)


def test_a_dead_end_is_neither_a_landing_page_nor_a_download(context_of):
    lines = (
        wandering()
        + crowd(30, ["/w/1", "/w/2", "/end"])
        + crowd(30, ["/answer"], 100)
        + crowd(30, ["/w/1", "/w/4", "/order/thanks"], 300)
        + crowd(30, ["/w/1", "/w/5", "/notes.log"], 400)
        + crowd(30, ["/w/1", "/w/3", "/form.pdf"], 200)
    )
    report = context_of(lines)
    assert [(it["url"], it["share"]) for it in report["fixes"]["dead_ends"]] == [("/end", 1)]
    assert counts(report["traffic"]["downloads"], "url") == {"/form.pdf": 30}


def test_bouncing_is_not_going_back_to_a_list(context_of):
    lines = (
        wandering()
        + crowd(15, ["/fees", "/grants"] * 2)
        + crowd(15, ["/list", "/a", "/list", "/b", "/list"], 100)
    )
    assert [(it["url"], it["other_url"], it["count"]) for it in context_of(lines)["fixes"]["to_and_fro"]] == [
        ("/fees", "/grants", 15)
    ]


def test_pages_wanted_together_need_a_link_unless_they_have_one(context_of, write, tmp_path):
    links = {"visa": "menu", "housing": "menu", "loans": "fines", "fines": "menu", "menu": "visa"}
    for name, target in links.items():
        write(
            f'<title>{name}</title><p>All about {name} here. <a href="/{target}.html">More</a>',
            f"site/{name}.html",
        )
    lines = (
        wandering()
        + crowd(20, ["/visa.html", "/w/1", "/housing.html"])
        + crowd(20, ["/loans.html", "/fines.html"], 100)
    )
    [pair] = context_of(lines, site=tmp_path / "site")["fixes"]["unlinked"]
    assert {pair["url"], pair["other_url"]} == {"/visa.html", "/housing.html"}


def fortnight(visits_on, days=range(14)):
    lines = [line("/site.css", 0), line("/site.css", 14 * DAY - 1)]
    for day in days:
        lines += wandering(30, 1000 * (day + 1), day * DAY - 7000 * (day + 1) + 3600)
        lines += crowd(
            visits_on(day),
            ["/exams/a", "/exams/b", "/exams/c"],
            20000 + 100 * day,
            second=day * DAY - 7 * (20000 + 100 * day) + 3600,
        )
    return lines


def test_a_profile_that_grows_is_the_change(context_of):
    report = context_of(fortnight(lambda day: 2 if day < 7 else 12))
    changes = report["changes"]
    assert (changes["days"], changes["missing_days"]) == (7, 0)
    assert [(it["name"], it["before"], it["latest"]) for it in changes["profiles"] if it["trend"]] == [
        ("Exams", 14, 84)
    ]
    [finding] = [it for it in report["findings"] if it.kind == "share_change"]
    assert finding.sentence.startswith(
        "“Exams” is gaining ground. 84 visits from 17 Mar 2026, 09:59 to 24 Mar 2026, 09:59, "
        "against 14 from 10 Mar 2026, 09:59 to 17 Mar 2026, 09:59."
    )


def test_a_larger_share_of_fewer_visits_is_no_gain(context_of):
    lines = fortnight(lambda day: 12 if day < 7 else 9)
    lines += [it for day in range(7) for it in wandering(60, 500 + 1000 * day, day * DAY - 7000 * day)]
    report = context_of(lines)
    [exams] = [it for it in report["changes"]["profiles"] if it["name"] == "Exams"]
    assert (exams["before"], exams["latest"], exams["trend"]) == (84, 63, "Larger share")
    assert not [it for it in report["findings"] if "gaining" in it.claim]


def test_days_that_the_log_lacks_are_no_fall(context_of):
    report = context_of(fortnight(lambda day: 8, [*range(8), 12, 13]))
    assert report["changes"]["missing_days"] == 4
    assert not [it for it in report["findings"] if it.tag == "change"]


def test_one_day_has_no_changes(context_of):
    assert context_of(wandering())["changes"] is None


def test_hours_are_the_sites_own(context_of):
    logged = [it.replace("+0000", "-0500") for it in crowd(3, ["/a"])]  # a Tuesday, at ten
    assert context_of(logged)["week"][1][10] == 3
    assert context_of(logged, timezone="Asia/Kolkata")["week"][1][20] == 3


def test_one_line_from_a_wrong_clock_leaves_the_chart_alone(context_of):
    calendar = context_of([*wandering(300), line().replace("2026", "1999")])["calendar"]
    assert (calendar.grain, calendar.first.date()) == ("hour", datetime(2026, 3, 10).date())


def test_sources_devices_and_campaigns(context_of):
    lines = crowd(
        4,
        ["/a?mtm_source=news+letter&MTM_campaign=open%20day", "/b", "/c"],
        came_from="https://mail.google.com/",
        agent=IPHONE,
    )
    lines += crowd(3, ["/a", "/b", "/c"], 10, came_from="https://www.google.co.uk/") + crowd(
        2, ["/a"], 20, came_from="https://chatgpt.com/"
    )
    lines += crowd(1, ["/a?utm_campaign=jdoe"], 30, came_from="http://192.0.2.7:8080/x")
    report = context_of(lines)
    assert counts(report["facets"]["channel"]) == {"mail": 4, "search": 3, "assistant": 2, "link": 1}
    assert counts(report["facets"]["site"]) == {
        "mail.google.com": 4,
        "google.co.uk": 3,
        "(sites that sent fewer than 3 people)": 3,
    }
    assert counts(report["facets"]["device"]) == {"desktop": 6, "mobile": 4}
    assert counts(report["facets"]["browser"]) == {"Firefox": 6, "Safari": 4}
    assert counts(report["traffic"]["campaigns"]) == {
        "open day · news letter": 4,
        "(tags of fewer than 3 people)": 1,
    }


def test_ai_crawlers_stand_apart(context_of):
    lines = [
        line(f"/p{it}", it, address(n + 1), agent=agent)
        for n, agent in enumerate(["GPTBot/1.2", "Googlebot/2.1"])
        for it in range(12)
    ]
    report = context_of(lines + crowd(3, ["/a"], 10))
    assert (counts(report["robots"]["ai"]), counts(report["robots"]["others"])) == (
        {"GPTBot": 12},
        {"Googlebot": 12},
    )
    assert "AI crawlers made 12 requests." in [it.claim for it in report["findings"]]


def test_a_flow_counts_each_visit_once_and_no_reload(context_of):
    flow = context_of(visit_lines([["/a", "/a", "/b", "/c"]] * 6 + [["/a", "/b"]] * 3 + [["/a"]] * 2))[
        "flows"
    ][-1]
    moves = {(flow["nodes"][a][2], flow["nodes"][b][2]): count for a, b, count in flow["links"]}
    assert moves == {
        ("/a", "/b"): 9,
        ("/a", "left"): 2,
        ("/b", "/c"): 6,
        ("/b", "left"): 3,
        ("/c", "left"): 6,
    }


def test_a_profile_says_how_it_differs_and_has_a_tree(context_of):
    pages = ["/bus/times/north", "/bus/times/south", "/bus/fares"]
    [profile] = [
        it
        for it in context_of(wandering(300) + crowd(60, pages, agent=IPHONE))["profiles"]
        if it["visits"] == 60
    ]
    assert {"phrase": "use a phone", "url": None, "share": 1, "others": 0} in profile["differences"]
    assert [(it["depth"], it["label"]) for it in profile["tree"]] == [
        (0, "/bus/"),
        (1, "fares"),
        (1, "times/"),
        (2, "north"),
        (2, "south"),
    ]
    assert profile["examples"][0]["urls"] == pages


def test_the_totals_of_the_demo_agree(demo):
    report = ask(demo.store, partial(content, warnings=[]))
    visits = report["site"]["visits"]
    assert (
        sum(report["visits"])
        == sum(map(sum, report["week"]))
        == sum(counts(report["facets"]["channel"]).values())
        == visits
    )
    assert sum(it["visits"] for it in report["profiles"]) + report["unassigned"]["visits"] == visits
    assert sum(report["traffic"]["series"]["page"]) == report["site"]["views"] == demo.accounting["page"]
    assert sum(it["visit_share"] for it in report["topics"]) == pytest.approx(1)
    circles = report["map"]["circles"]
    assert all(
        abs(complex(*a[3:5]) - complex(*b[3:5])) > a[5] + b[5] for a in circles for b in circles if a is not b
    )


def test_few_cases_prove_nothing():
    assert not differs(1, 7, 0.55, 1000)
    assert differs(1, 30, 0.55, 1000)
