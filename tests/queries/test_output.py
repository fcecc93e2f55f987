"""What `stats` and `funnel` show and hide, and how they take bad input."""

import json
import re
from pathlib import Path

import pytest
from helpers import CASES, FIREFOX, address, line

import footfall
from footfall.queries.dimensions import RARE
from footfall.queries.goals import suggest_goals
from footfall.queries.stats import stats
from footfall.settings import Settings
from footfall.store.query import ask
from footfall.store.selection import Selection


def asked(result, query, *arguments, **keywords):
    return ask(
        result.store,
        lambda database, manifest: query(
            database, manifest, Selection.of(Settings(), manifest), *arguments, **keywords
        ),
    )


def counts(table, figure="visits"):
    return dict(zip(table[0].to_pylist(), table[figure].to_pylist(), strict=True))


def test_search_terms_need_three_people(ingest):
    targets = [
        "/?s=Opening+Hours",
        "/search?page=2&q=opening%20hours",
        "/search/opening+hours",
        "/?s=rare",
        "/?s=%ff",
    ]
    targets += ["/?s=ann@example.org"] * 3
    lines = [line(target, 99 * n, address(n + 1)) for n, target in enumerate(targets)]
    lines += [line("/hours", 30, address(1))]
    lines += [line("/?s=my+illness", 9000 * n, f"2001:db8::{n}") for n in range(1, 5)]  # one person
    result = ingest(lines, person=["0.0.0.0/0", "::/0"])
    assert counts(result.stats("search")) == {"opening hours": 3}
    assert counts(result.stats("search"), "exits") == {"opening hours": 2}
    assert result.stats(where="search=opening*")["page_views"].to_pylist() == [4]


def test_what_exports_and_the_report_hide_is_hidden():
    result = footfall.ingest(CASES / "leaks.log.gz", store="store")
    tables = ["urls", "sessions"]
    exported = "".join(file.read_text() for file in footfall.export("out", store="store", table=tables))
    names = ["page,source", "entry_page,campaign", "search"]
    shown = " ".join(str(result.stats(name).to_pylist()) for name in names)
    assert all(secret in exported for secret in re.findall(r"(?i)\b(?:XX|YY|ZZ)\w+", shown))
    assert "@" not in shown and "…" in shown
    pooled = " ".join(str(asked(result, stats, name, pools_rare=True).to_pylist()) for name in names)
    assert not re.search(r"(?i)XX|YY|ZZ|@", pooled) and RARE in pooled


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_text_stays_text(ingest, run, format):
    result = ingest(
        [line("/?utm_source==cmd()%1b[2J&utm_campaign=it's", n, address(n + 1)) for n in range(3)]
    )
    where = ["--where", "campaign=it's", "--where", "page!=/'); --(["]
    status, out, _ = run("stats", "--store", result.store, "--by", "source", *where, "--format", format)
    assert status == 0 and "cmd()" in out and "\x1b" not in out and ("'=cmd" in out) == (format == "csv")


def test_patterns_meet_a_page_however_it_is_spelled(ingest):
    pages = ["a.org /blog/", "a.org /blog/caf%C3%A9", "a.org /blogs", "b.org /blog/index.html", "b.org /a.b"]
    result = ingest(
        f"{page.split()[0]} {line(page.split()[1], n, address(n + 1))}" for n, page in enumerate(pages)
    )
    expected = {"/blog": 2, "/blog/index.html": 2, "/blog/*": 3, "/blog*": 4, "b.org/blog/": 1, "*org*": 0}
    expected |= {"/blog/caf%C3%A9": 1, "https://a.org/blog/café": 1, "get /blog/café": 1, "/blog.": 0}
    assert {step: result.funnel(step)["visits"][0].as_py() for step in expected} == expected
    assert counts(result.stats("host")) == {"a.org": 3, "b.org": 2}


def test_every_row_selects_its_own_visits(demo):
    for name in ("profile", "topic", "source", "is_returning", "exit_page", "page"):
        for value, visits in counts(demo.stats(name, top=2)).items():
            assert demo.stats(where={name: value})["visits"].to_pylist() == [visits]


def test_mine_takes_conditions_too(mine):
    phone = FIREFOX.replace("X11", "Mobile")
    lines = [
        line(f"/{'ab'[n % 2]}/1", 99 * n, f"{20 + n % 2}.0.{n}.4", agent=phone if n < 90 else FIREFOX)
        for n in range(200)
    ]
    result = mine(lines, where="device=mobile", report="report.html")
    assert "90 sessions by people" in str(result) and max(result.rules["count"].to_pylist()) == 45


def test_likely_goals(ingest, run):
    lines = [line("/", n, address(n + 1)) for n in range(20)]
    for n in range(4):
        who = {"second": 60, "client": address(n + 1)}
        lines += [line(page, **who) for page in ("/contact/thanks", "/guide.pdf", f"/private-{n}.pdf")]
        lines += [
            line(form, method="POST", **who)
            for form in ("/contact", "/wp-admin/admin-ajax.php", "/login", "/wp-login.php", "/?more=1")
        ]
    result = ingest(lines, person="0.0.0.0/0")
    assert "POST /contact (4 visits)" in run("stats", "--store", result.store, "--by", "goal")[2]
    found = asked(result, suggest_goals)
    assert [(goal.step, goal.goal_rate) for goal in found] == [
        ("/contact/thanks", 0.2),
        ("POST /contact", 0.2),
        ("/guide.pdf", 0.2),
    ]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("stats --by devise", "Did you mean device?"),
        ("stats --by day,page,os", "one name or two"),
        ("stats --by goal", "--goal NAME=STEP"),
        ("stats --where mobile", "NAME=VALUE"),
        ("stats --where colour=red", "The names are"),
        ("stats --where goal=signup", "there is no goal 'signup'"),
        ("stats --since soon", "last-week"),
        ("stats --since today --until 7d", "must come before"),
        ("stats --since 0001-01-01 --compare", "Give --since and --until"),
        ("stats --top 0", "from 1"),
        ("funnel / thanks", "such as '/thanks*'"),
    ],
)
def test_bad_input_is_explained(demo, run, arguments, advice):
    status, out, error = run(*arguments.split(), "--store", demo.store)
    assert (status, out) == (1, "") and advice in error


def test_an_empty_store_and_one_of_format_1_are_counted(ingest, run):
    empty = ingest([line(agent="curl/8")])
    [row] = json.loads(run("stats", "--store", empty.store, "--compare", "--format", "json")[1])
    assert (row["visits"], row["bounce_rate"]) == (0, None)
    old = footfall.load(Path(__file__).parents[1] / "store/formats/1/store")
    [row] = old.sql(
        "select count(*) visits, count(distinct (client, agent)) visitors from sessions where robot is null"
    ).to_pylist()
    assert old.stats().select(["visits", "visitors"]).to_pylist() == [row]
    assert old.funnel(["/*", "POST /*"], "page")["visits"][0].as_py() > 0
