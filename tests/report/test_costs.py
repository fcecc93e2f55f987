"""Bandwidth, hammered forms, exposed files, AI crawlers and slow pages, each beside its innocent twin."""

import pytest
from helpers import address, line

from footfall.queries.costs import ExposedFile, HammeredForm, read_costs
from footfall.queries.crawlers import Maker
from footfall.store.query import ask


def people(pages, count=30, first=1, **options):
    return [
        line(page, 100 * number + 9 * step, address(number), **(options if step < len(pages) else {}))
        for number in range(first, first + count)
        for step, page in enumerate([*pages, "/site.css"])
    ]


def posts(path, count, client="203.0.113.9", **options):
    return [line(path, 5000 + 3 * it, client, method="POST", **options) for it in range(count)]


@pytest.fixture
def costs_of(ingest):
    return lambda lines: ask(ingest(lines).store, read_costs)


def test_a_public_access_log_and_a_hammered_login_lead_the_findings(mine):
    lines = people(["/", "/a"]) + people(["/logs/access.log"], 10, 100, size=98 * 10**6)
    lines += people(["/film.mp4"], 4, 200, size=5 * 10**6) + posts("/administrator/index.php", 400)
    found = {it["kind"]: it for it in mine(lines, rules="none").findings[:3].to_pylist()}
    assert {kind: (it["subject"], it["count"]) for kind, it in found.items()} == {
        "exposed_file": ("/logs/access.log", 10),
        "bandwidth": ("/logs/access.log", 980 * 10**6),
        "hammered_form": ("/administrator/index.php", 400),
    }
    assert "takes 98% of the bandwidth" in found["bandwidth"]["sentence"]


def test_what_one_person_fetched_is_not_named(costs_of):
    lines = people(["/"]) + people(["/files/jdoe-payslip.pdf"], 1, 99, size=10**9)
    costs = costs_of([*lines, line("/jdoe/.env", agent="curl/8", size=90)])
    assert (costs.heaviest[0].url, costs.exposed[0].url) == ("/….pdf", "/…/.env")


def test_a_file_is_exposed_only_if_it_is_itself_what_is_still_sent(costs_of):
    lines = [*people(["/"], size=7000), line("/.git/config", size=90), line("/wp-config.php.bak", size=0)]
    lines += [line("/dump.sql", size=300), line("/dump.sql", 60, status=403), line("/id_rsa", size=7010)]
    lines += [line(it, size=2000 + len(it)) for it in ("/.env", "/.htpasswd", "/backup.zip")]  # a soft 404
    assert costs_of([*lines, line("/lesson/joins.sql", size=40)]).exposed == [
        ExposedFile("/.git/config", 1, 1)
    ]


def test_hooks_staff_and_the_site_itself_hammer_nothing(costs_of):
    lines = people(["/", "/contact"]) + posts("/hooks/payment", 80) + posts("/wp-admin/admin-ajax.php", 80)
    lines += posts("/xmlrpc.php", 80, agent="Jetpack by WordPress.com") + posts(
        "/wp-login.php", 80, status=302
    )
    lines += posts("/administrator/index.php?option=com_content", 80) + posts("/contact", 60)
    lines += [it for number in range(70) for it in posts("/login", 1, address(500 + number))]
    assert costs_of(lines).hammered == [HammeredForm("/contact", 60, 1, 60, False)]


def test_a_stock_login_is_hammered_even_by_one_try_from_each_address(costs_of):
    lines = [it for number in range(1, 61) for it in posts("//wp-login.php", 1, address(number))]
    assert costs_of(lines).hammered == [HammeredForm("/wp-login.php", 60, 60, 1, True)]


def test_ai_crawlers_stand_beside_the_visits_that_their_assistants_send(costs_of):
    lines = [line(it, agent="GPTBot/1.2", size=100) for it in ("/a", "/a.png", "/robots.txt")]
    lines += [line("/a", 9, agent="ChatGPT-User/1.0", size=50)]
    lines += [line("/a", it, agent="ClaudeBot/1.0", status=403, size=1) for it in range(2)]
    lines += people(["/a"], 3, referrer="https://chatgpt.com/") + people(["/a?utm_source=chatgpt.com"], 2, 50)
    assert costs_of(lines).ai == [
        Maker("OpenAI", ["GPTBot", "ChatGPT-User"], 4, 350, 0, 5),
        Maker("Anthropic", ["ClaudeBot"], 2, 2, 2, 0),
    ]


def test_a_slow_page_has_its_median_and_95th_percentile(mine):
    def timed(lines, microseconds):
        return [f"{it.rstrip()} {microseconds}\n" for it in lines]

    lines = timed(people(["/", "/a"]), 50_000) + timed(people(["/big.zip"], 12, 100), 9_000_000)
    lines += [
        it for step in range(21) for it in timed(people(["/slow"], 1, 200 + step), (20 + step) * 100_000)
    ]
    log_format = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" %D'
    result = mine(lines, rules="none", log_format=log_format, report="report.html")
    [finding] = [it for it in result.findings.to_pylist() if it["kind"] == "slow_page"]
    assert finding["sentence"] == (
        "/slow is slow. Half of its 21 views took 3 s or more and one in twenty 3.9 s, "
        "against a median of 50 ms for all pages."
    )
    assert "The slowest pages" in result.report.read_text()
