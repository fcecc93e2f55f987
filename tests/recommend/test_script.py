"""The script does a visitor no harm: in Chromium with its back/forward cache on, set up as the manual says."""

import json
import os
import re
import shutil
import socket
import time
from pathlib import Path
from urllib.parse import unquote

import pytest
from adaptive import READER, STUDENT, cookies, every_page, examples, history, links
from helpers import visit_lines
from starlette.routing import Mount

from footfall.cli.recommending import PORT
from footfall.serve.app import recommender_app
from footfall.serve.static import export_related

API = re.compile("recommendations.json")
BLOCK, LIST = "data-footfall", "data-footfall-order"
COUNT_ANSWERS = """window.answers = 0; document.addEventListener("footfall", () => answers++);
    addEventListener("pageshow", (event) => window.wasCached = event.persisted)"""
SNIPPET = f"<!doctype html>{examples('html')}<p id=below>Text below"


@pytest.fixture(scope="module")
def caching_browser(browser):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])))
    with browser.browser_type.launch(
        executable_path=program, args=["--disable-gpu"], ignore_default_args=["--disable-back-forward-cache"]
    ) as launched:
        yield launched


@pytest.fixture
def tab(caching_browser):
    with caching_browser.new_context() as context:
        context.add_init_script(COUNT_ANSWERS)
        yield context.new_page()


@pytest.fixture
def behind_nginx(nginx, tmp_path):
    """Serve the snippet at every address, with the manual's block in front of a server."""

    def start(server, markup=SNIPPET):
        Path("page.html").write_text(markup)
        block = examples("nginx").replace(f"http://127.0.0.1:{PORT}", server) if server else ""
        pages = (
            f"root {tmp_path}; error_log {tmp_path}/error.log; location / {{ try_files $uri /page.html; }}"
        )
        return nginx(pages + block)[0]

    return start


@pytest.fixture
def site(behind_nginx, server):
    return behind_nginx(server)


def until(tab, condition):
    """Poll, since Playwright's own waits lose track of a page that comes from the cache."""
    deadline = time.monotonic() + 15
    while not evaluate(tab, condition):
        assert time.monotonic() < deadline, condition
        time.sleep(0.02)


def evaluate(tab, expression):
    session = tab.context.new_cdp_session(tab)
    value = session.send("Runtime.evaluate", {"expression": expression, "returnByValue": True})
    session.detach()
    return value["result"].get("value")


def read(tab, site, pages):
    for page in pages:
        tab.goto(site + page)
        tab.wait_for_function("answers")


def back(tab, path):
    evaluate(tab, "setTimeout(() => history.back())")
    until(tab, f"location.pathname == '{path}' && answers == 2 && wasCached")


def refresh(tab):
    tab.evaluate("answers = 0, document.dispatchEvent(new Event('footfall:refresh'))")


def test_a_server_that_hangs_or_is_down_holds_up_nothing_and_is_not_logged(tab, behind_nginx):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        site = behind_nginx(f"http://127.0.0.1:{hung.getsockname()[1]}")
        with tab.expect_response(re.compile("footfall.js"), timeout=5000) as script:
            tab.goto(f"{site}/a?token=secret", wait_until="domcontentloaded", timeout=5000)
            assert not script.is_done()
    assert tab.request.get(f"{site}/footfall/recommendations.json?page=/a").status == 502
    assert not tab.is_visible(f"[{BLOCK}]")
    assert Path("error.log").read_text() == ""


def test_only_a_query_that_selects_a_page_is_sent_or_kept(tab, serving, mine):
    result, sent = mine(visit_lines([["/index.php?id=1", "/index.php?id=2"], ["/", "/a"]] * 5)), []
    tab.on("request", lambda request: API.search(request.url) and sent.append(unquote(request.url)))
    with serving(every_page(SNIPPET, Mount("/footfall", recommender_app(result.store)))) as site:
        read(tab, site, ["/a?id=secret", "/?q=secret&id=1"])
    assert "secret" not in f"{sent}{cookies(tab)}"
    assert history(tab) == ["/a", "/index.php?id=1"]
    assert links(tab, BLOCK)[0] == "/index.php?id=2"


@pytest.mark.parametrize("answer", [{"status": 502}, {"json": {"profile": None, "pages": [], "seen": []}}])
def test_a_failed_or_empty_answer_hides_the_block_and_leaves_the_history(tab, site, answer):
    read(tab, site, READER[:2])
    tab.route(API, lambda route: route.fulfill(**answer))
    tab.evaluate("history.pushState(null, '', '/reset/secret?q=secret')")
    refresh(tab)
    tab.wait_for_selector(f"[{BLOCK}]", state="hidden", timeout=3000)
    assert (history(tab), cookies(tab)) == (READER[:2], {"footfall": "|".join(READER[:2])})


@pytest.mark.parametrize("mark", [BLOCK, LIST])
def test_back_keeps_the_focus(tab, site, mark):
    read(tab, site, ["/"])
    tab.focus(f"[{mark}] a >> nth=2")
    followed = links(tab, mark)[2]
    tab.keyboard.press("Enter")
    until(tab, f"location.pathname == '{followed}' && answers")
    back(tab, "/")
    assert evaluate(tab, "document.activeElement.pathname") == followed


def test_passing_through_with_back_is_no_new_interest(tab, site):
    read(tab, site, ["/", READER[0], STUDENT[0], STUDENT[1]])
    for page in STUDENT[0], READER[0], "/":
        back(tab, page)
    assert evaluate(tab, f"document.querySelector('[{LIST}] a').pathname") == STUDENT[0]
    assert evaluate(tab, f"document.querySelector('[{BLOCK}] a').pathname").startswith(STUDENT[0])


def test_a_late_answer_moves_nothing_and_spares_a_list_in_use(tab, site):
    read(tab, site, STUDENT[:2])
    held = []
    tab.route(API, lambda route: held.append(route))
    with tab.expect_request(API):
        tab.goto(site)
    tab.hover(f"[{LIST}] a >> nth=0")
    before = links(tab, LIST), tab.locator("#below").bounding_box()
    held[0].continue_()
    tab.wait_for_selector(f"[{BLOCK}] a")
    assert (links(tab, LIST), tab.locator("#below").bounding_box()) == before


def test_the_same_answer_again_changes_nothing(tab, site):
    read(tab, site, [*STUDENT[:2], "/"])
    tab.evaluate(
        "changes = 0, new MutationObserver(() => changes++).observe(document.body, {childList: true, subtree: true})"
    )
    refresh(tab)
    tab.wait_for_function("answers")
    assert tab.evaluate("changes") == 0


def test_tabs_that_open_together_keep_each_others_pages(tab, site):
    held, tabs = [], [tab, tab.context.new_page()]
    tab.context.route(API, lambda route: held.append(route))
    for each, page in zip(tabs, READER, strict=False):
        with each.expect_request(API):
            each.goto(site + page)
    for each, at in (tabs[1], 1), (tabs[0], 0):
        each.evaluate("0")  # lets the route's handler run
        held[at].continue_()
        each.wait_for_function("answers")
    assert set(cookies(tab)["footfall"].split("|")) == set(READER[:2])


def test_a_page_that_was_read_long_ago_is_not_offered(tab, site, recommender):
    pages = [page.href for page in recommender.recommend(READER[:1], top=20).pages]
    read(tab, site, READER[:1])
    for page in [*pages, READER[0]]:
        tab.evaluate(f"history.pushState(null, '', '{page}')")
        refresh(tab)
        tab.wait_for_function("answers")
    assert len(set(links(tab, BLOCK)) - set(pages)) == 5


def test_deleting_the_cookie_deletes_the_history(tab, site):
    read(tab, site, READER[:1])
    tab.context.clear_cookies()
    read(tab, site, STUDENT[:1])
    assert history(tab) == STUDENT[:1]


@pytest.mark.parametrize("index", ["/?utm_source=x", "/about/"])
def test_an_index_after_the_home_page_goes_by_what_was_read(tab, site, index):
    Path("library/loans").mkdir(parents=True)
    Path(READER[1][1:]).write_text(re.sub("<ul.*</ul>", "", SNIPPET, flags=re.DOTALL))
    read(tab, site, [READER[1], "/", index])
    assert all(href.startswith("/library/") for href in links(tab, BLOCK)[:3])


def test_an_ordered_menu_on_every_page_makes_no_lag(tab, site, recommender):
    pages = ["/housing/", "/sport/", "/jobs/"]
    for count in 1, 2, 3:
        read(tab, site, pages[count - 1 : count])
        assert links(tab, BLOCK) == [page.href for page in recommender.recommend(pages[:count]).pages]


def test_a_new_export_reaches_a_visitor_at_once(tab, behind_nginx, recommender):
    export_related(recommender, "footfall")
    os.utime(file := Path("footfall/recommendations.json"), (0, 1e9))  # browsers keep an old file for long
    site = behind_nginx(None, re.sub("<script", "<script data-static", SNIPPET))
    read(tab, site, READER[:1])
    deleted = links(tab, BLOCK)[0]
    file.write_text(file.read_text().replace(json.dumps(deleted), '"/new"'))
    read(tab, site, [f"{READER[0]}?again"])
    assert (links(tab, BLOCK)[0], cookies(tab)) == ("/new", {})


def test_the_snippet_of_the_first_release_still_works(tab, behind_nginx, server):
    markup = '<script src="/footfall/footfall.js" defer></script><aside data-footfall="5" hidden></aside>'
    read(tab, behind_nginx(server, markup), READER[:1])
    assert tab.locator(f"[{BLOCK}] a:visible").count() == 5
