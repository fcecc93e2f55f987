"""`footfall report`, its digests, the table of findings, and goals, funnels and searches."""

import json
from pathlib import Path

import pytest
from helpers import address, line

import footfall

DAY = 86400
FIGURES = ("visits", "visitors", "page_views", "bounce_rate")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Sixty visits a day for two days. Half of those from a search order, and all who seek kayaks leave."""
    lines = []
    for number in range(120):
        pages = [
            ["/", "/cart", "/thanks"],
            ["/", "/cart"],
            ["/", "/find?q=Kayak"],
            ["/find?q=tent", "/t_*[x](y)<b>"],
        ]
        start, referrer = (
            number // 60 * DAY + 60 * number,
            "https://www.google.com/" if number % 4 < 2 else "-",
        )
        for step, page in enumerate([*pages[number % 4], "/site.css"]):
            lines.append(line(page, start + 11 * step, address(number + 1), referrer=referrer))
            referrer = f"https://example.org{page}"
    folder = tmp_path_factory.mktemp("shop")
    (folder / "access.log").write_text("".join(lines))
    return footfall.mine(folder / "access.log", store=folder / "store", report=folder / "report.html")


@pytest.mark.parametrize(
    "selection", [[], ["--where", "device=mobile", "--where", "channel!=direct"], ["--since", "MIDDLE"]]
)
def test_the_headline_is_what_stats_counts_and_nothing_is_fitted(run, demo, selection):
    [middle] = demo.sql("select strftime(median(started), '%Y-%m-%dT%H:%M') from sessions")[0].to_pylist()
    options = ["--store", demo.store, *(middle if it == "MIDDLE" else it for it in selection)]
    before = (demo.store / "footfall.json").read_bytes()
    assert run("report", "--report", "digest.json", *options)[:2] == (0, "Report: digest.json\n")
    digest, [stats] = (
        json.loads(Path("digest.json").read_text()),
        json.loads(run("stats", "--format", "json", *options)[1]),
    )
    assert [digest[it] for it in FIGURES] == pytest.approx([stats[it] for it in FIGURES])
    assert stats["visits"] > 100 and (demo.store / "footfall.json").read_bytes() == before
    assert not selection or "rule" not in [it["kind"] for it in digest["findings"]]


def test_a_digest_fits_one_screen_and_has_the_period_before(run, shop):
    status, text, _ = run(
        "report", "--store", shop.store, "--report", "-", "--since", "2026-03-11", "--until", "2026-03-11"
    )
    said = " ".join(text.split())
    assert (status, text.splitlines()[0]) == (0, "footfall: example.org")
    assert "60 visits by 60 visitors" in said and "The period before, 2026-03-10, had 60 visits." in said
    assert len(text.splitlines()) <= 45 and max(map(len, text.splitlines())) <= 78


def test_text_from_a_log_stays_text_in_markdown(shop):
    footfall.load(shop.store, where="page=/t_*").write_report("digest.md")
    assert r"- /t\_\*\[x\](y)\<b\>: 30 visits (100%)" in Path("digest.md").read_text()


@pytest.mark.parametrize("name", ["notes.md", "access.txt", "footfall.json"])
def test_a_digest_replaces_only_a_digest(run, shop, name):
    arguments = ("report", "--store", shop.store, "--report", name)
    Path(name).write_text("mine")
    assert (run(*arguments)[0], Path(name).read_text()) == (1, "mine")
    Path(name).unlink()
    assert run(*arguments)[0] == run(*arguments)[0] == 0


def test_a_store_that_was_never_mined_and_an_empty_selection_say_so(run, ingest, shop):
    assert run("report", "--store", ingest(line()).store)[0] == 0
    assert "has not run since" in Path("footfall-report.html").read_text()
    assert run("report", "--store", shop.store, "--where", "device=tablet")[0] == 0
    assert (
        "period before"
        not in run("report", "--store", shop.store, "--since", "2026-06-01", "--report", "-")[1]
    )
    assert "No visit by a person is in this selection" in Path("footfall-report.html").read_text()


def test_findings_are_a_table_and_lead_the_summary(run, shop):
    findings = shop.findings.to_pylist()
    assert json.loads(run("sql", "from findings", "--store", shop.store, "--format", "json")[1]) == findings
    assert shop.sql("from findings").to_pylist() == findings
    assert str(shop).startswith(f"What stands out:\n  {findings[0]['sentence']}\n")
    assert findings[0] == {
        "kind": "failed_search",
        "sentence": "People leave after searching for “kayak”. 30 of 30 visits ended there, against 0% after other terms.",
        "visits": 30,
        "subject": "kayak",
        "count": 30,
        "total": 30,
        "share": 1,
        "baseline": 0,
    }


def test_goals_are_suggested_until_one_is_set(run, shop, write):
    assert "Likely goals" in shop.report.read_text()
    config = write('[goals]\norder = "/thanks"\n[funnels]\nbuy = ["/", "/cart", "order"]\n', "goals.toml")
    assert run("report", "--store", shop.store, "--config", config)[0] == 0
    page = Path("footfall-report.html").read_text()
    assert "Likely goals" not in page and "25% of visits reach the goal “order”" in page
    for rate in ('google.com <span class="note">30 of 60', 'Direct <span class="note">0 of 60'):
        assert rate in page
    funnel = page[page.index("Funnel: buy") :].partition("</table>")[0]
    assert [funnel.count(f'<td class="n">{it}</td>') for it in (90, 60, 30)] == [1, 1, 1]
