"""Files that log no hosts are told apart by their referrers, their names and their pages."""

import gzip

import pytest
from helpers import FIREFOX, address, column, line, paths, rows
from traffic import combined, common, pages_of, visits

import footfall
from footfall.visits import partitions

SHOP, BLOG = visits("shop.example.org", 40), visits("www.blog.example", 30)
BOTH = sorted(SHOP + BLOG, key=lambda request: request["second"])
BY_SITE = "select host, count(*) from sessions where robot is null group by 1 order by 2 desc"
APART, ONE = [("shop.example.org", 40), ("blog.example", 30)], [(None, 40)]
LATER = visits("shop.example.org", 40, seed=1, start=86400)


@pytest.fixture
def folder(write):
    def folder(files):
        for name, lines in files.items():
            text = "".join(lines).encode()
            write(gzip.compress(text) if name.endswith(".gz") else text, f"logs/{name}")
        return "logs"

    return folder


FOLDERS = {
    "generic names": ({"access.log": combined(SHOP), "ssl_access.log": combined(BLOG)}, APART),
    "rotated": (
        {
            "a.log.2.gz": combined(SHOP[:100]),
            "a.log.1": combined(SHOP[100:-1]),
            "a.log": combined(SHOP[-1:], referrer="-"),
            "b.log-20260310.gz": combined(BLOG[:-1]),
            "b.log": combined(BLOG[-1:], referrer="-"),
        },
        APART,
    ),
    "named files": (
        {"shop.example.org-access.log": common(SHOP), "access_www.blog.example.log.1": common(BLOG)},
        APART,
    ),
    "named folders": (
        {"shop.example.org/logs/access_log": common(SHOP), "blog.example/logs/access_log": common(BLOG)},
        APART,
    ),
    "no referrers and no host in the name": (
        {"shop.log": combined(SHOP), "intranet_access.log": common(BLOG)},
        [("shop.example.org", 40), ("intranet", 30)],
    ),
    "no referrers beside the same site's file": (
        {"shop.log": combined(SHOP), "blog.log": combined(BLOG), "shop-ssl.log": common(LATER[:3])},
        [("shop.example.org", 41), ("blog.example", 30)],
    ),
    "no referrers but the same pages": (
        {"a.log": combined(SHOP), "b.log": combined(BLOG), "c.log": common(visits("shop.example.org", 9, 2))},
        [("shop.example.org", 49), ("blog.example", 30)],
    ),
    "beside a file with hosts": (
        {"vhosts.log": [f"shop.example.org:443 {it}" for it in combined(SHOP)], "access.log": combined(BLOG)},
        APART,
    ),
    "one proxy's file before a file for each site": (
        {
            "nginx/access.log": combined(BOTH),
            "apache/a.log": combined(pages_of(SHOP), client="127.0.0.1"),
            "apache/b.log": combined(pages_of(BLOG), client="127.0.0.1"),
        },
        APART,
    ),
    "two servers": (
        {"web1.example.org.log": combined(SHOP[::2]), "web2.example.org.log": combined(SHOP[1::2])},
        ONE,
    ),
    "two servers with no referrers": ({"alpha.log": common(SHOP[::2]), "beta.log": common(SHOP[1::2])}, ONE),
    "two named servers with no referrers": (
        {"web1.example.org/access.log": common(SHOP[::2]), "web2.example.org/access.log": common(SHOP[1::2])},
        ONE,
    ),
    "two servers of which one logs hosts": (
        {
            "a.log": [f"shop.example.org:443 {it}" for it in combined(SHOP[::2])],
            "b.log": combined(SHOP[1::2]),
        },
        [("shop.example.org", 40)],
    ),
    "two servers of a site with two names": (
        {
            "a.log": combined(visits("shop.example", 12) + visits("shop.example.org", 8)),
            "b.log": combined(visits("shop.example", 8, 1) + visits("shop.example.org", 12, 1)),
        },
        ONE,
    ),
    "with and without www": (
        {"a.log": combined(visits("www.shop.example", 20)), "b.log": combined(visits("shop.example", 20))},
        ONE,
    ),
    "other pages at another time": (
        {
            "spring.log": common(visits("a.example", 20)),
            "summer.log": common(visits("b.example", 20, start=10**7)),
        },
        ONE,
    ),
}


@pytest.mark.parametrize("name", FOLDERS)
def test_the_sites_of_a_folder(name, folder):
    files, expected = FOLDERS[name]
    result = footfall.ingest(folder(files), store="store")
    assert rows(result, BY_SITE) == expected
    assert column(result, "select count(*) from urls") == [8 * len(expected) + 6 * name.startswith("other")]


def test_files_of_one_name_from_two_folders(write):
    for requests in (SHOP, BLOG):
        result = footfall.ingest(write(combined(requests), "access.log"), store="store")
    assert rows(result, BY_SITE) == APART


def test_no_visit_spans_two_sites_but_files_may_come_from_another_host(ingest):
    steps = [
        ("example.org", "/a", 0, "-"),
        ("static.example.org", "/site.css", 0, "https://example.org/a"),
        ("shop.example.org", "/b", 40, "https://example.org/a"),
        ("www.example.org", "/c", 80, "https://shop.example.org/b"),
    ]
    result = ingest(f"{host} {line(path, second, referrer=came)}" for host, path, second, came in steps)
    assert paths(result) == ["example.org/a example.org/c", "shop.example.org/b"]
    assert column(result, "select session_id from requests order by line") == [1, 1, 2, 1]
    assert column(result, "select source from sessions order by session_id") == [None, "example.org"]


def test_a_site_whose_people_load_no_files_is_judged_by_itself(folder):
    bare = [line(f"/notes/{n % 5}", 900 * n, f"241.7.{n}.1", agent=f"{FIREFOX}.9") for n in range(40)]
    files = {"shop.example.org.log": combined(visits("shop.example.org", 200)), "notes.example.log": bare}
    together = footfall.ingest(folder(files), store="store", host="notes.example")
    alone = footfall.ingest("logs/notes.example.log", store="alone")
    assert together.accounting["page"] == alone.accounting["page"] == 40


def test_nightly_runs_equal_one_run(write, monkeypatch):
    for name, value in (("LEAST", 150), ("MOST", 1000), ("MARGIN", 50)):
        monkeypatch.setattr(partitions, name, value)
    for day in range(5):  # the blog begins on the third day, and shows its name only on the fourth
        shop, blog = (visits(host, 30, day, 86400 * day) for host in ("shop.example.org", "blog.example"))
        files = {"shop": combined(shop), "backend": combined(pages_of(shop), lag=1, client="127.0.0.1")}
        files |= {} if day < 2 else {"blog": combined(blog, **{"referrer": "-"} if day == 2 else {})}
        for name, lines in files.items():
            write(lines, f"all/{name}.log.{5 - day}")
            nightly = footfall.ingest(write(lines, f"logs/{name}.log"), store="nightly")
    once = footfall.ingest("all", store="once")
    assert rows(once, BY_SITE) == [("shop.example.org", 150), ("blog.example", 90)]
    assert once.accounting["duplicate"] == 450
    for table in ("(select * exclude (file) from requests)", "urls", "sessions", "page_views"):
        assert nightly.sql(f"from {table} order by all") == once.sql(f"from {table} order by all")


def iis(pages, software="Microsoft Internet Information Services 10.0", day=10):
    return [
        f"#Software: {software}\n#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status\n",
        *(
            f"2026-03-{day} 10:{n:02}:00 {address(n + 1)} GET {page.replace('?', ' ') if '?' in page else page + ' -'} 200\n"
            for n, page in enumerate(pages)
        ),
    ]


def test_iis_ignores_case_and_a_page_has_its_commonest_spelling(ingest):
    pages = ["/ABOUT", "/About", "/About", "/about/Default.aspx", "/item?id=a", "/Item?id=A", "/Drafts/a"]
    assert paths(ingest(iis(pages), ignore="/drafts/*")) == [*["/About"] * 4, "/item?id=a", "/Item?id=A"]
    assert len(set(paths(ingest(iis(pages[:2], "Another server"))))) == 2


def test_a_page_of_iis_keeps_its_spelling_in_later_partitions(write, monkeypatch):
    monkeypatch.setattr(partitions, "LEAST", 4)
    for day, page in ((10, "/About"), (11, "/about")):
        result = footfall.mine(write(iis([page, "/b"] * 4, day=day)), store="store", report=None)
    assert column(result, "select url from urls order by 1") == ["/About", "/b"]
    assert [page.url for page in result.recommend(["/ABOUT"]).pages] == ["/b"]
