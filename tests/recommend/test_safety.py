"""What must never be offered, however often it comes next."""

import json
from pathlib import Path

import pytest
from helpers import address, line, visit_lines

import footfall
from footfall.recommend.engine import NotMined
from footfall.recommend.recommender import Recommender
from footfall.serve.static import export_related

GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1)"
USUAL = [["/", "/news"]] * 5


def offered(result):
    return {page.url for page in Recommender(result.store).recommend(["/start"], top=1000).pages}


def after(target, status, second=5000, **more):
    return line(target, second, address(900), status, **more)


@pytest.mark.parametrize(
    ("page", "visitors", "is_offered"),
    [
        ("/notes", 2, False),
        ("/notes", 3, True),
        ("/doc/9f86d081884c7d65", 9, False),
        ("/doc/9f86d081884c7d65", 10, True),
        ("/users/ann@example.org", 20, False),
    ],
)
def test_a_page_needs_enough_visitors(mine, page, visitors, is_offered):
    assert offered(mine(visit_lines(USUAL + [["/", page]] * visitors))) == {
        "/",
        "/news",
        *[page] * is_offered,
    }


def test_one_visitors_many_visits_and_robots_make_nothing_public(mine):
    own = [line(page, 4000 * day + 9 * n) for day in range(30) for n, page in enumerate(["/", "/mine"])]
    robots = [line("/mine", n, address(500 + n), agent=GOOGLEBOT) for n in range(9)]
    assert offered(mine(visit_lines(USUAL) + own + robots)) == {"/", "/news"}


@pytest.mark.parametrize(
    "page",
    ["/admin/users.html", "/wp-admin/edit.php", "/en/account/orders", "/login", "/user/logout", "/cart", "/shop/admin/stock",
     "/?s=flu", "/index.php?add-to-cart=7"],
)  # fmt: skip
def test_admin_account_and_action_pages(mine, page):
    assert offered(mine(visit_lines(USUAL + [["/", page]] * 20))) == {"/", "/news"}


def test_a_manuals_page_about_admin_is_offered_once_strangers_get_it(mine):
    lines = visit_lines([["/", "/ref/admin"]] * 5)
    assert "/ref/admin" in offered(mine([*lines, after("/ref/admin", 200, agent=GOOGLEBOT)]))


@pytest.mark.parametrize(
    ("later", "is_offered"),
    [
        *(([after("/page/", status)], False) for status in (401, 403, 404, 410, 500)),
        ([after("/page/", 500), after("/page/", 200, 5100)], True),  # mended
        ([after("/page/", 401), after("/page/", 200, 5100)], False),  # with a password
        ([after("/page/", 302), after("/page/", 200, 5100)], False),  # after logging in
        ([after("/page/", 403), after("/page/", 200, 5100, agent=GOOGLEBOT)], True),  # a firewall's doing
        ([after("/page", 302), after("/page/", 301)], True),  # to the slash, and to https
        ([after("/page/?id=1'", 500), after("/page/", 403, method="POST"), after("/page/", 429)], True),
    ],
)
def test_what_the_server_answers_decides(mine, later, is_offered):
    assert ("/page" in offered(mine(visit_lines([["/", "/page/"]] * 10) + later))) == is_offered


def test_a_page_that_was_public_until_lately(mine):
    earlier = [
        after("/page", 403, 1),
        after("/page", 200, 2, agent=GOOGLEBOT),
        *visit_lines([["/", "/page"]] * 40),
    ]
    assert offered(mine([*earlier, after("/page", 302)])) == {"/"}
    assert offered(mine([*earlier, after("/page", 401), after("/page", 200, 5100)])) == {"/"}


def test_a_failing_page_that_is_named_by_its_query(mine):
    lines = [
        *visit_lines([["/", "/?id=1", "/?id=2"]] * 5),
        after("/?id=2&utm_source=x", 404),
        after("/?id=9", 404),
    ]
    assert offered(mine(lines)) == {"/", "/?id=1"}


def test_pages_under_a_password_but_not_under_an_unlisted_folder(mine):
    lines = visit_lines([["/", "/club/", "/club/minutes", "/files/a.pdf"]] * 5)
    assert offered(mine([after("/club/", 401, 1), *lines, after("/files/", 403)])) == {"/", "/files/a.pdf"}


def test_pages_under_a_folder_that_only_ever_asks_for_a_password(mine):
    assert offered(mine([*visit_lines([["/", "/club/2026/minutes"]] * 5), after("/club/", 401)])) == {"/"}


def test_pages_that_follow_a_login(mine):
    assert offered(mine(visit_lines(USUAL + [["/", "/login", "/grades", "/news"]] * 5))) == {"/", "/news"}


@pytest.fixture
def site(write):
    def page(name, text, *links, head=""):
        anchors = "".join(f'<a href="{link}">more</a>' for link in links)
        write(
            f"<html><head><title>About {name}</title>{head}</head><p>{text} {anchors}</p>",
            f"site/{name}.html",
        )

    page("index", "Welcome to the orchard", "/news", "/hidden", "/admin/panel")
    page("news", "Apples are ripe this week, so read about secret", "/fresh", "/rare", "/absent")
    page("fresh", "Pears have only just arrived")
    page("rare", "Quinces are seldom asked for")
    page("hidden", "Plums are not to be listed", head='<meta name="robots" content="noindex">')
    page("secret", "Cherries for one customer", "/secret-too")
    page("secret-too", "Figs for the same customer")
    page("admin/panel", "Staff manage the stock here")
    return "site"


def test_public_links_let_rare_and_unvisited_pages_be_offered(mine, site):
    result = mine(visit_lines([["/", "/news", "/hidden"]] * 5 + [["/rare"], ["/news", "/secret"]]), site=site)
    assert offered(result) == {"/", "/news", "/fresh", "/rare"}
    found = {page.url: page for page in Recommender(result.store).recommend(["/", "/news"]).pages}
    assert found["/fresh"][2:4] == ("About fresh", "Linked from what you read")


def test_the_exported_file_names_only_public_pages(mine):
    result = mine(visit_lines([*USUAL, ["/", "/secret", "/news"]]))
    export_related(Recommender(result.store), Path("out"))
    text = Path("out/recommendations.json").read_text()
    assert [(page["href"], page["related"][0][0]) for page in json.loads(text)["pages"]] == [
        ("/", 1),
        ("/news", 0),
    ]
    assert "secret" not in text


def test_the_recommender_outlives_an_ingest_but_not_a_forget(write):
    footfall.mine(write(visit_lines([["/", "/leaving"]] * 3)), store="store", report=None)
    footfall.ingest(write([after("/other", 200)]), store="store")
    assert Recommender("store").recommend(["/"]).pages[0].url == "/leaving"
    footfall.forget(store="store", client=address(1))
    with pytest.raises(NotMined):
        Recommender("store")
    assert not list(Path("store").rglob("recommender*"))
    assert offered(footfall.mine(store="store", report=None)) == set()


def test_a_file_that_looks_exposed_by_mistake(mine):
    exposed = [
        "/apache-log/access.log",
        "/apache-log",
        "/error_log",
        "/logs/access.log.2.gz",
        "/db.sql.gz",
        "/index.php.bak",
    ]
    exposed += [
        "/backup-2026-03.zip",
        "/files/backups/a.tar.gz",
        "/www.zip",
        "/id_rsa",
        "/server.key",
        "/a.html~",
    ]
    usual = ["/", "/changelog", "/blog/backup", "/docs/log.html", "/files/tool-1.0.tar.gz", "/catalog.zip"]
    result = mine(visit_lines([["/", page] for page in exposed + usual for _ in range(5)]), page="/*")
    assert offered(result) == set(usual)
