"""The pages as the server sends them: their figures, what they hide, and bad addresses."""

import shutil
from pathlib import Path

import pytest
from helpers import CASES, FIREFOX, address, line, visit_lines
from selectolax.lexbor import LexborHTMLParser
from traffic import combined, visits

import footfall
from footfall.dashboard.words import label
from footfall.store.conditions import NAMES


def texts(page, selector):
    assert page.status_code == 200, page.text
    return [" ".join(node.text().split()) for node in LexborHTMLParser(page.text).css(selector)]


def listed(page, panel):
    names, counts = (texts(page, f"#{panel} tbody td:nth-child({column})") for column in (1, 2))
    return [(name, int(count.replace(",", ""))) for name, count in zip(names, counts, strict=True)]


@pytest.mark.parametrize(
    "selection",
    [
        {"since": "2026-03-04T12:01", "until": "2026-03-09T14:03"},  # which cut some visits
        {"since": "2026-03-10", "where": ["device=mobile", "channel!=direct", "page=/library/*"]},
    ],
)
def test_the_figures_are_those_of_stats(dashboard, demo, selection):
    page, [totals] = dashboard(**selection), demo.stats(**selection).to_pylist()
    for name in ("visits", "visitors", "page_views"):
        assert texts(page, f"#{name} b") == [f"{totals[name]:,}"]
    assert (
        sum(int(bar.rpartition(" ")[2].replace("none", "0")) for bar in texts(page, ".bars a"))
        == totals["visits"]
    )
    panels = {name: name for name in ("page", "profile", "source", "channel", "topic", "device", "campaign")}
    for name, panel in (panels | {"exit_page": "page", "os": "device", "is_returning": "device"}).items():
        rows = demo.stats(name, top=8, **selection).to_pylist()
        shown = listed(page if name == panel else dashboard(show=name, **selection), panel)
        assert shown == [(label(name, row[name]), row["visits"]) for row in rows], name


def test_a_comparison_is_that_of_stats(dashboard, demo):
    page, rows = dashboard(compare=1), demo.stats("day", compare=True).to_pylist()
    bars = [bar.partition(": ")[2] for bar in texts(page, ".bars a")]
    assert bars == [f"{row['visits']}, against {row['previous_visits']}" for row in rows]
    first = demo.stats("profile", compare=True).to_pylist()[0]
    assert (
        texts(page, "#profile .change")[0][2:] == f"{abs(first['visits'] / first['previous_visits'] - 1):.0%}"
    )


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"goal", "search"}))
def test_a_row_of_a_table_selects_its_visits(dashboard, name):
    table = LexborHTMLParser(dashboard("/table", by=name).text)
    row = next(row for row in table.css("tbody tr") if row.css("a"))
    selected = dashboard(row.css_first("a").attributes["href"])
    assert texts(selected, "#visits b") == [row.css_first("td.n").text()]


def test_a_story_and_a_funnel_by_hand(ingest, open_dashboard):
    paths = 4 * [["/a", "/b", "/c"]] + 3 * [["/b", "/b", "/a"]] + 3 * [["/c", "/b"]] + 3 * [["/a"]]
    get = open_dashboard(ingest(visit_lines(paths)).store)
    story = get("/page", page="/b")
    assert "in 10 visits. Of those, 30% began here and 30% ended here" in texts(story, "#story")[0]
    assert listed(story, "came-from") == [("/a", 4), ("/c", 3)]
    assert listed(story, "went-next") == [("/c", 4), ("/a", 3)]
    assert listed(get("/funnel", step=["/a", "/b", "/c"]), "steps") == [
        ("1 /a", 10),
        ("2 /b", 4),
        ("3 /c", 4),
    ]


def with_secret(word):
    """Six people do what is public. Two more do the same with a word of their own, and all send a token."""
    lines = []
    for number in range(8):
        own = word if number >= 6 else "open"
        who = {"client": address(1000 * number + 1), "agent": f"{FIREFOX}.{number}"}
        start = 600 * number
        lines += [
            line(f"/?utm_campaign={own}", start, referrer=f"https://{own}.example.net/", **who),
            line(f"/docs/{own}", start + 20, **who),
            line(f"/search?q={own}", start + 40, **who),
            line(f"/forms/{own}", start + 50, method="POST", **who),
            line(f"/orders/{word}{'abcdefgh'[number]}/thanks", start + 60, **who),
            line(f"/to/{word}@example.com", start + 80, **who),
        ]
    return lines


def test_no_page_depends_on_what_few_people_had(ingest, open_dashboard):
    """Two stores that differ only in their secrets answer alike, even to the right guess."""
    get, other = (open_dashboard(ingest(with_secret(word)).store) for word in ("hush", "mute"))
    guesses = ["page=/docs/hush", "page=*hus*", "page!=/docs/h*", "exit_page=/to/hush@*", "source=hush*"]
    guesses += ["campaign=hush", "search=hush", "search=h*", "goal=/docs/hush", "goal=POST /forms/hush"]
    asked = [
        ("/", {}),
        *(("/table", {"by": "device", "where": guess}) for guess in guesses),
        *(("/table", {"by": name}) for name in ("page", "source", "campaign", "search", "exit_page")),
        *(("/page", {"page": page}) for page in ("/docs/hush", "/docs/…", "/")),
        *(
            ("/funnel", {"step": ["/", step], "by": "source"})
            for step in ("*hush*", "GET /search?q=hush", "GET /to/hush@*")
        ),
    ]
    for path, parameters in asked:
        assert texts(get(path, **parameters), "main") == texts(other(path, **parameters), "main"), parameters
    assert "hush" not in get().text + get("/funnel").text
    for guess in ("page=/docs/open", "source=open*", "campaign=open", "search=open", "goal=POST /forms/open"):
        assert texts(get(where=guess), "#visits b") == ["6"], guess
    assert listed(get(), "source") == [("open.example.net", 6), ("(fewer than 3 people)", 2)]


def test_the_stores_own_goal_counts_private_pages(ingest, open_dashboard):
    get = open_dashboard(ingest(with_secret("hush"), goal="bought=/orders/*/thanks").store)
    assert listed(get(), "goal") == [("bought", 8)]
    assert listed(get("/funnel", step=["/docs/open", "bought"]), "steps")[1] == ("2 bought", 6)


def test_text_from_a_log_or_an_address_stays_text(ingest, open_dashboard):
    markup = "<img/src=x>'"
    get = open_dashboard(ingest(visit_lines(3 * [[f"/{markup}?utm_source={markup}", "/b"]])).store)
    pages = [get(), get("/page", page=f"/{markup}"), get("/funnel", step=f'/"{markup}'), get(since=markup)]
    for page in (*pages, get(where=f"source={markup}; drop table sessions")):
        assert "&lt;img" in page.text
        assert "<img" not in page.text
    assert texts(get(), "#visits b") == ["3"]


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("/?since=soon", 400, "give a date"),
        ("/?since=2026-03-09&until=2026-03-01", 400, "must come before"),
        ("/?since=0001-01-01&until=9999-12-31&compare=1", 400, "too long"),
        ("/?where=mobile", 400, "NAME=VALUE"),
        ("/?where=devise=mobile", 400, "Did you mean device"),
        ("/?where=goal=none", 400, "no goal"),
        ("/?sql=from+sessions", 400, "knows no"),
        ("/?chart=client", 400, "knows no"),
        ("/?" + 50 * "where=os=a&", 400, "too long"),
        ("/table?by=client", 400, "knows no"),
        ("/funnel?step=nowhere", 400, "no goal"),
        ("/nothing", 404, "Not Found"),
        ("/?until=9999-12-31&since=0001-01-01", 200, "Profiles"),
        ("/?since=2030-01-01&compare=1", 200, "No visit"),
        ("/?where=source=%00%ff", 200, "No visit"),
        ("/page", 200, "No visit"),
    ],
)
def test_an_odd_address_gets_a_clear_page(dashboard, address, status, words):
    page = dashboard(address)
    assert (page.status_code, words in page.text) == (status, True)


@pytest.mark.parametrize("host", ["example.org", "localhost.example.org:8341", "127.0.0.1@example.org", ""])
def test_another_host_name_is_refused(dashboard, host):
    page = dashboard(headers={"host": host})
    assert page.status_code == 403
    assert "Visits" not in page.text


def test_every_response_has_the_policy(dashboard):
    for path in ("/", "/nothing", "/state", "/live.js"):
        policy = dashboard(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


def test_a_rewritten_store_is_picked_up_even_in_the_middle_of_a_question(write, open_dashboard):
    lines = with_secret("hush")
    get = open_dashboard(footfall.ingest(write(lines), store="store").store)
    footfall.forget(store="store", client=address(1))
    assert listed(get("/funnel", step="POST /forms/*"), "steps") == [("1 POST /forms/*", 5)]  # reads files
    footfall.forget(store="store", until="2030-01-01")
    assert get.live.refresh()
    assert texts(get(), "#visits b") == ["0"]


def test_behind_a_proxy_visits_are_unknown(ingest, open_dashboard):
    page = open_dashboard(ingest((CASES / "proxy-collapse.log").read_bytes()).store)()
    assert texts(page, "#visits b") == ["unknown"]
    assert "Visitors are hidden" in texts(page, ".warning")[0]


def test_each_of_several_sites_is_a_filter(ingest, open_dashboard):
    sites = {"example.org": 8, "shop.example.net": 4}
    lines = [f"{site}:443 {text}" for site, count in sites.items() for text in combined(visits(site, count))]
    result = ingest(lines)
    get = open_dashboard(result.store)
    assert listed(get(), "host") == list(sites.items())
    rows = result.stats("page", where="host=shop.example.net", top=1).to_pylist()
    assert listed(get(where="host=shop.example.net"), "page")[0] == (rows[0]["page"], rows[0]["visits"])


def test_a_store_of_format_1_opens(open_dashboard):
    shutil.copytree(Path(__file__).parents[1] / "store/formats/1/store", "store")
    [totals] = footfall.load("store").stats().to_pylist()
    assert texts(open_dashboard(Path("store"))(), "#visitors b") == [f"{totals['visitors']:,}"]


def test_a_missing_store_is_an_error(run):
    status, _, error = run("dashboard", "--store", "nothing", "--port", 0)
    assert (status, "there is no store" in error) == (1, True)
