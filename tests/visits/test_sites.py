"""A page is known by its site, and a site by its host without www."""

import gzip

import pytest
from helpers import address, column, line, paths, rows, visit_lines
from traffic import combined, visits

import footfall

NAMES = "select profile_id, name from profiles order by 1"


def at(host, lines):
    return [f"{host} {text}" for text in lines]


@pytest.fixture
def mined(demo_logs, write):
    lines = [text for log in demo_logs for text in read(log)]
    write('[names]\n"1" = "The first"\n', "names.toml")
    return footfall.mine(write(at("example.org", lines)), store="store", config="names.toml", report=None)


def read(log):
    with (gzip.open if log.suffix == ".gz" else open)(log, "rt") as file:
        return file.readlines()


@pytest.mark.parametrize("host", ["www.example.org", "192.0.2.80", "localhost", "parked.example.net"])
def test_one_view_under_another_host_changes_nothing_else(host, mined, write):
    urls, names = set(column(mined, "select url from urls")), rows(mined, NAMES)
    result = footfall.mine(write(at(host, [line("/library/")])), store="store", report=None)
    own = {"parked.example.net/library"} if host.startswith("parked") else set()
    assert set(column(result, "select url from urls")) == urls | own
    assert rows(result, NAMES) == names and names[0][1] == "The first"


def test_a_second_site_is_shown_in_the_labels_and_profiles_keep_their_numbers(mined, write):
    sizes = dict(rows(mined, "from profile_sizes"))
    shop = combined(visits("shop.example.org", 400))
    result = footfall.mine(write(at("shop.example.org", shop)), store="store", report=None)
    assert set(column(result, "select distinct split_part(url, '/', 1) from urls")) == {
        "example.org",
        "shop.example.org",
    }
    assert rows(result, NAMES)[0] == (1, "The first")
    after = dict(rows(result, "from profile_sizes"))
    assert {number: after.get(number) for number in sizes} == pytest.approx(sizes, rel=0.2)


def test_a_log_that_begins_to_record_hosts_keeps_its_pages(write):
    footfall.ingest(write(line("/a")), store="store")
    result = footfall.ingest(write(at("www.example.org", [line("/a", 9000)])), store="store")
    assert paths(result) == ["/a", "/a"]
    assert column(result, "select host from sessions") == ["example.org"] * 2


def test_many_small_sites_stay_apart(ingest):
    result = ingest(f"blog{n}.example.org {line('/', client=f'192.0.2.{n + 1}')}" for n in range(40))
    assert len(set(paths(result))) == 40


@pytest.mark.parametrize("share", [2, 30])
def test_a_log_without_hosts_is_not_given_to_a_smaller_named_site(share, ingest):
    main = [line("/a", 40 * n, address(n + 1)) for n in range(100)]
    shop = at("shop.example.org", (line("/a", 40 * n, address(n + 500)) for n in range(share)))
    assert paths(ingest(main + shop, host="shop.example.org")) == ["shop.example.org/a"] * share
    assert paths(ingest(main + shop)).count("/a") == 100


def test_a_log_without_hosts_is_of_the_site_that_its_clicks_come_from(ingest):
    clicks = [("/a", 0, "-"), ("/b", 30, "https://www.example.org/a")]
    lines = [
        line(path, 99 * n + second, address(n + 1), referrer=came)
        for n in range(9)
        for path, second, came in clicks
    ]
    result = ingest([*lines, line("http://example.org/a", 5000)])
    assert column(result, "select url from urls order by 1") == ["/a", "/b"]


def test_site_and_result_are_of_the_host_that_is_named(write):
    lines = visit_lines([["/a", "/b"], ["/c", "/d"]] * 20)
    log = write(
        at("example.org", lines * 2)
        + at("shop.example.org", (text.replace("240.", "242.") for text in lines))
    )
    write("<title>Boots</title><p>Leather boots for the winter.</p>", "shop/a.html")
    result = footfall.mine(log, store="store", host="shop.example.org", site="shop", report=None)
    assert rows(result, "select url, title from site_pages") == [("shop.example.org/a", "Boots")]
    assert result.recommend(["/a"]).pages[0].url == "shop.example.org/b"
    assert (
        result.assign([["/a", "/b"]]).labels != footfall.load("store").assign([["/a", "/b"]]).labels != [None]
    )
