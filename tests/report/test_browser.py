"""The report in Chromium. Any console error or network request fails a test."""

from urllib.parse import quote

import pypdfium2
import pytest
from helpers import FIREFOX, address, line, visit_lines
from playwright.sync_api import expect


@pytest.fixture
def show(browser):
    faults, pages = [], []

    def show(report, width=1280, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        page.on("console", lambda it: faults.append(it.text))
        page.on("pageerror", lambda it: faults.append(it))
        page.on("dialog", lambda it: (faults.append(it.message), it.dismiss()))
        page.on("request", lambda it: it.is_navigation_request() or faults.append(it.url))
        page.goto(report.resolve().as_uri())
        expect(page.locator("#lines figure[data-drawn]")).to_be_visible(timeout=30_000)
        return page

    yield show
    for page in pages:
        page.close()
    assert faults == []


def test_profiles_and_flows_open_by_mouse_and_keyboard(show, demo):
    page, profiles = show(demo.report), demo.profiles.to_pylist()
    expect(page.get_by_role("heading", name="What stands out")).to_be_in_viewport()

    page.locator("#top").get_by_role("link", name=profiles[1]["name"], exact=True).click()
    second = page.locator(f"#profile-{profiles[1]['profile_id']}")
    expect(second.locator(".flow .sankey-link").first).to_be_attached()
    expect(second.locator(".flow")).to_contain_text(profiles[1]["entry_url"])

    third = page.locator(f"#profile-{profiles[2]['profile_id']}")
    third.locator("summary.row").focus()
    page.keyboard.press("Enter")
    third.locator(".flow summary").focus()
    page.keyboard.press("Enter")
    expect(third.locator(".flow table")).to_contain_text("Entry: /")

    page.locator(".map .point").nth(3).click(force=True)
    expect(page.locator(f"#profile-{profiles[3]['profile_id']} .tree")).to_be_in_viewport()

    chosen = page.locator("#around select").select_option(index=5)[0]
    expect(page.locator("#around .plot")).to_contain_text(f"100% {chosen}")


def test_rules_are_searched_sorted_and_grouped(show, demo):
    rules = show(demo.report).locator("#rules")
    shown = rules.locator("tr[data-kind]")
    rules.get_by_label("Group by").select_option("nothing")
    rules.get_by_label("Search").fill("LIBRARY visits")
    texts = shown.all_inner_texts()
    assert texts
    assert all("library" in it.lower() for it in texts)
    expect(rules.get_by_role("status")).to_contain_text(f"{len(texts)} of")

    for is_descending in (True, False):
        rules.get_by_role("button", name="Lift").click()
        lifts = shown.evaluate_all("rows => rows.map(it => +it.dataset.lift)")
        assert lifts == sorted(lifts, reverse=is_descending)
    rules.get_by_label("Group by").select_option("outcome")
    assert rules.locator("tbody th").count() == len(
        set(shown.evaluate_all("rows => rows.map(it => it.dataset.outcome)"))
    )
    rules.get_by_label("Search").fill("no such page")
    expect(shown).to_have_count(0)


def test_it_fits_a_phone_in_the_dark_and_prints_light(show, demo):
    page = show(demo.report, 360, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    flow = page.locator("#profiles .flow").first
    flow.scroll_into_view_if_needed()
    for column in ("Entry", "4th page"):
        box = flow.locator(".plot").get_by_text(column).bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 360
    assert "MRR" not in page.inner_text("main")
    assert "device: mobile" not in page.content()
    ink = "getComputedStyle(document.body).color"
    on_screen = page.evaluate(ink)
    page.emulate_media(media="print")
    assert (on_screen, page.evaluate(ink)) == ("rgb(230, 233, 236)", "rgb(27, 33, 40)")
    printed = "".join(it.get_textpage().get_text_bounded() for it in pypdfium2.PdfDocument(page.pdf()))
    assert printed.count("2nd page") == len(demo.profiles) + 1
    assert "Where every line went" in printed


def test_printing_from_the_screen_cuts_no_chart_and_drops_no_row_unsaid(show, mine):
    visits = [[f"/{number % 5}/{step}" for step in range(4)] for number in range(100)]
    page = show(mine(visit_lines(visits), report="report.html", rules="plain").report)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # which comes while the screen's styles hold
    page.emulate_media(media="print")
    spare = (
        "plots => plots.map(it => it.clientHeight - it.querySelector('svg').getBoundingClientRect().height)"
    )
    assert set(page.locator(".plot").evaluate_all(spare)) == {0}
    assert page.locator(".folded").count() > 0
    expect(page.locator("table.long tbody tr").filter(visible=False)).to_have_count(0)
    expect(page.locator("#rules").get_by_text("the first 6 of").first).to_be_visible()


def test_hostile_text_stays_text(show, mine):
    marks = [
        '<a href="http://127.0.0.1:9/">x</a>',
        "</script><script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "<!--<script>%{x}",
    ]
    lines = []
    for number in range(120):
        group = marks[number % 2]
        pages = [f"/{quote(group, safe='')}{number % 2}/{quote(it, safe='')}" for it in marks]
        common = {
            "client": address(number + 1),
            "agent": FIREFOX,
            "referrer": f"https://<b>bad.example.net/{marks[2].replace(' ', '')}",
        }
        lines += [
            line(f"{it}?utm_campaign={quote(marks[1])}", 9 * number + 40 * step + step**2, **common)
            for step, it in enumerate(pages)
        ]
        lines += [
            line("/a.css", 9 * number, **common),
            line(f"/gone{quote(marks[2])}", 9 * number + 60, status=404, **common),
        ]
    page = show(mine(lines, report="report.html").report)
    expect(page.locator("#profiles .flow .plot").first).to_contain_text("alert(1)>")
    expect(page.locator("#broken")).to_contain_text("/gone" + marks[2])
    expect(page.locator("#traffic")).to_contain_text(marks[1])
    page.locator("#profiles .sankey-node").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("<a href=")
    expect(page.locator("img, svg a, a:not([href^='#'])")).to_have_count(0)
    expect(page.locator("footer")).to_be_visible()


def test_each_profile_has_a_link_and_back_returns(show, demo):
    page, profiles = show(demo.report), demo.profiles.to_pylist()
    ids = [f"#profile-{it['profile_id']}" for it in profiles]
    link = page.locator("#top").get_by_role("link", name=profiles[4]["name"], exact=True)
    link.click()
    expect(page.locator(f"{ids[4]} .tree")).to_be_in_viewport()
    page.go_back()
    expect(link).to_be_in_viewport()

    page.locator(f"{ids[2]} summary.row").click()
    expect(page).to_have_url(f"{demo.report.as_uri()}{ids[2]}")
    page.goto(f"{demo.report.as_uri()}{ids[6]}")  # as when the address is edited
    expect(page.locator(f"{ids[6]} .tree")).to_be_in_viewport()
    page.reload()
    expect(page.locator(f"{ids[6]} .tree")).to_be_in_viewport()

    page.get_by_role("searchbox").fill("no such page")
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("#rules tr[data-kind]").first).to_be_visible()


def test_a_long_address_and_all_its_linking_pages_can_be_read(show, mine):
    gone, lines = "/gone/" + "-".join(["a-long-way"] * 30), []
    for number in range(30):
        client, source = address(number + 1), f"/page{number % 5}"
        lines += [
            line(source, 60 * number, client),
            line("/a.css", 60 * number, client, referrer=f"https://example.org{source}"),
        ]
        lines += [line(gone, 60 * number + 9, client, 404, referrer=f"https://example.org{source}")]
    page = show(mine(lines, report="report.html").report, 360)
    expect(page.locator("#broken code").first).to_have_text(gone)
    expect(page.locator(".findings")).to_contain_text(gone)
    page.get_by_text("2 more").click()
    expect(page.locator("#broken").get_by_text("/page4")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
