import pytest
from helpers import FIREFOX, PEOPLE, address, column, line, paths, visit_lines


def names(result):
    return column(result, f"select distinct url from {PEOPLE} order by 1")


KINDS = {
    "page": [line("/a"), line("/a.pdf"), line("/a", status=304), line("/wiki/Node.js"), line("/tags/vue.js/"), line("/docs/api/index"), line("/api/loans.html")],
    "error": [line(status=404), line(status=500), line("/a.png", status=403)],
    "method": [line(method="POST"), line(method="HEAD")],
    "redirect": [line(status=301), line(status=302)],
    "asset": [line("/a.GIF"), line("/a.css?v=2"), line("/f.woff2"), line("/_next/image?url=x")],
    "machine": [line("/sitemap.xml"), line("/.well-known/security.txt")],
    "feed": [line("/feed/"), line("/?feed=rss2"), line("/blog/atom.xml")],
    "api": [line("/wiki/api.php"), line("/api/v1/loans"), line("/wp-json/wp/v2/posts"), line("/a.json"), line(status=204)],
    "admin": [line("/wp-admin/edit.php"), line("/admin/users/")],
    "prefetch": [line("/a?_rsc=1")],
    "robot": [line(agent="Googlebot/2.1")],
}  # fmt: skip


def test_each_kind_of_request(ingest):
    result = ingest(it for lines in KINDS.values() for it in lines)
    assert column(result, "select kind from requests order by line") == [
        kind for kind, lines in KINDS.items() for _ in lines
    ]
    assert result.accounting == {"rejected": 0} | {kind: len(lines) for kind, lines in KINDS.items()}


def test_a_manual_under_api_or_admin_is_pages(ingest):
    lines = [
        line("/api/loans"),
        line("/site.css", referrer="https://example.org/api/loans"),
        line("/api/holds", 60),
        line("/admin/backups", 120, referrer="https://www.google.com/"),
    ]
    assert paths(ingest(lines)) == ["/api/loans /api/holds /admin/backups"]


def test_the_user_overrules_the_rules(ingest):
    lines = visit_lines([["/internal/a", "/data/x.json", "/a?tab=2", "/b?id=1"]])
    result = ingest(lines, ignore="/internal/*", page=["/data/*"], parameters={"tab": True, "id": False})
    assert paths(result) == ["/data/x.json /a?tab=2 /b"]


def test_one_page_has_one_name(ingest):
    spellings = [
        "/café",
        "/caf%C3%A9/",
        "//cafe%CC%81",
        "/x/../café/index.html",
        "/café;jsessionid=1",
        "/café?utm_source=x&token=s",
    ]
    assert names(ingest(visit_lines([spellings]))) == ["/café"]
    assert names(ingest(visit_lines([["/?id=7", "/index.php?id=7", "/index.php?id=7&gclid=1"]]))) == [
        "/index.php?id=7"
    ]


def test_aliases_from_the_config_file(ingest, write):
    config = write(
        '[aliases]\n"/home.html" = "/"\n"/courses/CMSC*" = "/courses/*"\n"/old/*" = "/new/*"\n"/old/x/" = "/y/"\n'
    )
    result = ingest(
        visit_lines([["/home.html", "/courses/CMSC201/hw", "/old", "/old/a", "/old/x", "/older"]]),
        config=config,
    )
    assert paths(result) == ["/ /courses/201/hw /new /new/a /y /older"]


def test_parameters_that_select_a_page_are_learned(ingest):
    lines = []
    for n in range(60):
        who, leaf = address(n + 1), n % 6
        lines += [
            line(f"/view?leaf={leaf}&trail={n % 3}&u=a{n}", 7 * n, who, size=4000 + 900 * leaf),
            line(
                "/list" + f"?shelf={leaf}" * (n % 3 == 0),
                7 * n + 30,
                who,
                size=9000 + 700 * (leaf + 1) * (n % 3 == 0),
            ),
            line(f"/news?u=a{n}" + "&promo=spring" * (n % 3 == 0), 7 * n + 60, who, size=7000),
            line(
                f"/view?leaf={leaf}&trail={(n + 1) % 4}&u=a{n}" * (n < 12) or "/",
                7 * n + 90,
                who,
                size=4000 + 900 * leaf,
            ),
        ]
    expected = [
        "/",
        "/list",
        "/list?shelf=0",
        "/list?shelf=3",
        "/news",
        *(f"/view?leaf={it}" for it in range(6)),
    ]
    assert names(ingest(lines)) == expected


def test_a_parameter_that_is_usually_a_secret_stays_only_if_many_share_its_values(ingest):
    visits = [
        [f"/course?code=CS{n % 4}", f"/signed-in?code=c{n}&user_id={n}", "/map?key=k1"] for n in range(20)
    ]
    assert names(ingest(visit_lines(visits))) == [
        *(f"/course?code=CS{n}" for n in range(4)),
        "/map",
        "/signed-in",
    ]


def test_what_people_type_stays_out_of_names(ingest):
    visits = [
        [f"/?s={word}", f"/search?q={word}", f"/people?surname={word}"] for word in ("flu", "debt", "divorce")
    ]
    assert names(ingest(visit_lines(visits))) == ["/?s=*", "/people", "/search"]


def test_a_run_of_ranges_is_one_view(ingest):
    lines = [line("/a.pdf", n, status=206 if n else 200) for n in range(9)] + [
        line("/a.pdf", 9000, status=206)
    ]
    assert ingest(lines).accounting == {"page": 2, "range": 8, "rejected": 0}


def test_polling_keeps_no_session_alive(ingest):
    lines = [line("/a"), *(line("/unread-count", 600 * n + 5) for n in range(12)), line("/b", 7000)]
    assert paths(ingest(lines)) == ["/a /unread-count", "/b"]


def test_what_a_page_fetches_by_itself_is_no_page_view(ingest):
    lines = []
    for n in range(20):
        for step in range(3):
            page, second = f"/{(n + step) % 7}", 9 * n + 50 * step
            lines += [
                line(page, second, address(n + 1)),
                line("/counter.php", second + 1, address(n + 1), referrer=f"https://example.org{page}"),
            ]
    assert ingest(lines).accounting == {"page": 60, "asset": 60, "rejected": 0}


@pytest.mark.parametrize(("pause", "expected"), [(1800, ["/a /b"]), (1801, ["/a", "/b"])])
def test_a_pause_longer_than_the_gap_ends_a_session(pause, expected, ingest):
    assert paths(ingest([line("/a"), line("/b", pause)])) == expected


@pytest.mark.parametrize(("others_are_quick", "prefetches"), [(False, 30), (True, 0)])
def test_the_next_page_that_only_firefox_fetches_at_once(others_are_quick, prefetches, ingest):
    lines = []
    for n in range(90):
        agent = FIREFOX if n % 3 == 0 else "Mozilla/5.0 (X11) Chrome/140.0"
        pause = 4 if agent == FIREFOX or others_are_quick else 60
        lines += [
            line(f"/{n}", 9 * n, address(n + 1), agent=agent),
            line(
                f"/{n + 1}", 9 * n + pause, address(n + 1), agent=agent, referrer=f"https://example.org/{n}"
            ),
        ]
    assert ingest(lines).accounting.get("prefetch", 0) == prefetches


def test_a_page_that_few_people_saw_is_named_by_a_folder_that_enough_did(ingest):
    rare = [["/users/ada/loans", "/~bo"], ["/users/di"], ["/users/eve", "/guide/a"]]
    result = ingest(visit_lines([*rare, *[["/~cy/notes"]] * 3]))
    safe = ["/…", *["/users/…"] * 3, "/…", "/~cy/notes"]
    assert column(result, "select safe_url from urls order by url") == safe
