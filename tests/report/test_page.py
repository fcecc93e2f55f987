import re
from collections import Counter
from html.parser import HTMLParser
from random import Random

import pytest
from helpers import CASES, address, column, line, visit_lines

import footfall
from footfall.report.summary import TREES
from footfall.store.manifest import Manifest


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data * (self.lasttag not in ("script", "style") or not self.cdata_elem)


def test_it_shows_the_accounting_and_each_profile(demo):
    page = Page(demo.report)
    for count in (*demo.accounting.values(), sum(demo.accounting.values())):
        assert f"{count:,}" in page.text
    for profile in demo.profiles.to_pylist():
        assert f"{profile['name']}{profile['sessions']:,}" in page.text
    assert "/library/*" in page.text
    assert f"page tree of {TREES[Manifest.read(demo.store).profiles.tree]}" in page.text
    assert "Who visits example.org" in page.text
    assert "google.com" in page.text


def test_it_is_one_offline_file(demo):
    page = Page(demo.report)
    assert all(it.startswith(("#", "data:")) for it in page.links)
    assert "url(" not in demo.report.read_text(encoding="utf-8")


def test_it_names_no_client(demo):
    assert not set(re.findall(r"[\d.]{7,}", demo.report.read_text(encoding="utf-8"))) & set(
        column(demo, "select client from requests")
    )


def test_markup_in_a_log_stays_text():
    page = Page(footfall.mine(CASES / "markup-in-log.log").report)
    assert "/x<title>y" in page.text
    assert "https://example.org/</script><b>z" in page.text
    assert page.tags.count("title") == 1
    assert page.tags[-1] == "footer"


def test_secrets_stay_out(mine):
    secrets = [
        "/reset/opensesame",
        "/f/9f86d081884c7d659a2f",
        "/users/reader@example.org",
        "/a?token=opensesame",
    ]
    lines = [line(it, 9000 * day + 40 * step) for day in range(5) for step, it in enumerate(secrets)]
    lines += [
        line("/b", 1, address(9), referrer=f"https://user:opensesame@mail.example.net{it}") for it in secrets
    ]
    public = visit_lines([["/doc/3e23e8160039594a", "/b"]] * 4)
    result = mine(lines + public, report="report.html")
    said = result.report.read_text(encoding="utf-8") + str(result)
    assert not re.search("opensesame|9f86d08|reader@", said)
    assert "/doc/3e23e8160039594a" in said


def test_referrers_show_when_nobody_goes_past_the_home_page(mine):
    page = Page(
        mine(line("/", referrer="https://search.example.net/?q=private"), report="report.html").report
    )
    assert "search.example.net" in page.text
    assert "q=private" not in page.text


def test_a_log_of_robots_gives_an_honest_report(mine):
    page = Page(mine([line(agent="Googlebot/2.1")] * 3, report="report.html").report)
    assert "every page went to a robot" in page.text
    assert "Googlebot" in page.text
    assert "Things to fix" not in page.text


@pytest.mark.parametrize("lines", [[], [line()], [line(status=404)], [line("/a.png")]])
def test_a_tiny_log_gives_a_short_report(mine, lines):
    report = mine(lines, report="report.html").report
    assert report.stat().st_size < 60_000
    assert "Where every line went" in Page(report).text


def test_the_logs_folder_stays_out(write):
    log = write([line(), "nonsense\n"], "jdoe/access.log")
    page = Page(footfall.mine(log).report)
    assert "lines of access.log were rejected" in page.text
    assert "jdoe" not in page.text


def test_it_stays_under_5_mb_when_every_name_is_long_and_must_be_escaped(mine):
    def name(group, page):
        return f"/{group}{'%22%F0%9F%98%80%26' * 40}/{page}{'%3C' * 200}"

    random = Random(0)
    visits = [[name(it % 60, random.randrange(20)) for _ in range(6)] for it in range(2400)]
    result = mine(visit_lines(visits), report="report.html", profiles=60)
    assert len(result.profiles) > 40
    assert result.report.stat().st_size < 4_500_000


def test_the_summary_shows_many_profiles_as_their_groups(mine):
    visits = [[f"/part{it % 4}/shelf{it % 16}/{page}" for page in range(3)] for it in range(480)]
    result = mine(visit_lines(visits), rules="none", profiles=16)
    groups = Counter(result.profiles["group_name"].to_pylist())
    assert f"Found 16 profiles in {len(groups)} groups" in str(result)
    assert all(f"({count} profile" in str(result) for count in groups.values())
