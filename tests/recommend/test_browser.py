"""The adaptive index page in Chromium, set up as docs/recommend.md says."""

import re
import shlex
from pathlib import Path

import pytest
from adaptive import READER, STUDENT, cookies, every_page, examples, history, links
from helpers import visit_lines
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from footfall.cli.recommending import PORT
from footfall.demo.run import demo_app, run_demo
from footfall.progress import Progress
from footfall.recommend.recommender import Recommender
from footfall.serve.app import recommender_app
from footfall.serve.static import export_related

# `shifted()` gives the page's cumulative layout shift.
SHIFTS = """window.shifted = () => {
    const observer = new PerformanceObserver(() => {});
    observer.observe({type: "layout-shift", buffered: true});
    return observer.takeRecords().reduce((sum, shift) => sum + shift.value, 0);
}"""


@pytest.fixture
def visit(browser):
    """A new visitor opens some pages and then the index. Returns the tab."""
    contexts = []

    def visit(site, pages, script="", **options):
        contexts.append(browser.new_context(**options))
        tab = contexts[-1].new_page()
        tab.add_init_script(script)
        for page in [*pages, "/"]:
            tab.goto(site + page)
            tab.wait_for_selector("html[data-footfall-profile]", state="attached", timeout=15_000)
        return tab

    yield visit
    for context in contexts:
        context.close()


def assert_adapts(visit, site):
    for pages in READER, STUDENT:
        tab = visit(site, pages)
        offered = links(tab, "data-footfall")
        assert len(offered) == 5
        assert sum(href.startswith(pages[0]) for href in offered) >= 3
        assert not set(offered) & {*pages, "/"}
        assert tab.is_visible("[data-footfall] small >> nth=0")
        assert links(tab, "data-footfall-order")[0] == pages[0]
        assert history(tab) == [*pages, "/"]


def test_two_visitors_get_different_index_pages_in_the_demo(visit, serving):
    told = run_demo(Path("demo"), 1500, Progress())
    assert re.search(r"after /courses/\S+: Courses", told)
    with serving(demo_app(Path("demo").resolve())) as site:
        assert_adapts(visit, site)
        phone = visit(site, READER, SHIFTS, viewport={"width": 360, "height": 740}, is_mobile=True)
        assert phone.evaluate("[document.documentElement.scrollWidth, shifted()]") == [360, 0]


def test_two_visitors_get_different_index_pages_behind_nginx(visit, server, nginx, tmp_path):
    Path("index.html").write_text(examples("html"))
    site = (
        f"root {tmp_path}; location / {{ try_files /index.html =404; }} location ~ \\.js$ {{ expires 1d; }}"
    )
    assert_adapts(visit, nginx(site + examples("nginx").replace(f"http://127.0.0.1:{PORT}", server))[0])
    assert "/footfall/" not in Path("access.log").read_text()


def test_two_visitors_get_different_index_pages_from_the_exported_file(visit, serving, recommender, tmp_path):
    export_related(recommender, tmp_path)
    markup = examples("html").replace(" async", " async data-static")
    with serving(every_page(markup, Mount("/footfall", StaticFiles(directory=tmp_path)))) as site:
        assert_adapts(visit, site)
        tab = visit(site, ["/library/index.html?token=abc", "/reset/abc"])
        assert (history(tab), cookies(tab)) == (["/library/", "/"], {})
        assert not tab.evaluate("performance.getEntriesByType('resource').some(it => it.name.includes('?'))")


@pytest.fixture(scope="module")
def site(demo, serving):
    with serving(every_page(examples("html"), Mount("/footfall", recommender_app(demo.store)))) as address:
        yield address


@pytest.mark.parametrize(
    "signal",
    [{"script": "navigator.globalPrivacyControl = true"}, {"extra_http_headers": {"Sec-GPC": "1"}}],
    ids=["property", "header"],
)
def test_global_privacy_control_keeps_no_cookie(visit, site, signal):
    tab = visit(site, READER, **signal)
    assert (history(tab), cookies(tab)) == ([], {})
    assert links(tab, "data-footfall") == links(visit(site, []), "data-footfall")


def test_the_cookie_keeps_no_token_and_mends_itself(visit, site):
    tab = visit(
        site, ["/library/?session=abc", "/reset/abc"], script="document.cookie ||= 'footfall=junk%|//x'"
    )
    assert cookies(tab) == {"footfall": "/library/|/"}


def test_a_named_origin_is_served_and_titles_stay_text(visit, serving, mine, write):
    title = "<img src=x onerror=alert(1)>"
    write(f"<title>{title.replace('<', '&lt;')}</title><p>Some words about this page.", "site/a.html")
    result = mine(visit_lines([["/", "/a"]] * 3), site="site")
    assert Recommender(result.store).recommend(["/"]).pages[0].title == title
    pages = Starlette()
    with serving(pages) as site, serving(recommender_app(result.store, [site])) as api:
        pages.mount("/", every_page(examples("html").replace("/footfall/", f"{api}/")))
        assert visit(site, []).inner_text("[data-footfall] a") == title


def test_the_examples_of_the_docs_run(run):
    for command in examples("sh").replace("footfall demo", "footfall demo --sessions 600").splitlines():
        assert command == "footfall serve --store site-store" or run(*shlex.split(command)[1:])[0] == 0
    exec(examples("python"), names := {})
    assert names["found"].pages
    assert Path("footfall-demo/site/footfall/footfall.js").exists()
