"""Each site has its own part, and a request that is logged twice is reported once."""

from functools import partial
from pathlib import Path

from traffic import combined, pages_of, visits

import footfall
from footfall.report.content import content
from footfall.store.query import ask

SHOP, BLOG = visits("shop.example.org", 40), visits("blog.example", 30)


def context_of(logs):
    result = footfall.mine(logs, rules="none", report=None)
    return ask(result.store, partial(content, warnings=[]))


def test_each_site_has_its_part_unless_few_people_saw_it(write):
    logs = [write(combined(requests)) for requests in (SHOP, BLOG, visits("mine.example", 1))]
    sites = context_of(logs)["traffic"]["sites"]
    assert [(site["name"], site["count"], site["views"]) for site in sites] == [
        ("shop.example.org", 40, 120),
        ("blog.example", 30, 90),
    ]
    assert all({page["url"].split("/")[0] for page in site["pages"]} == {site["name"]} for site in sites)

    summary = str(footfall.mine(logs, rules="none", report="report.html"))
    assert "30  42.3%  blog.example" in summary and "(1 smaller site)" in summary
    assert "<h3>blog.example</h3>" in Path("report.html").read_text()
    assert "mine.example" not in summary + Path("report.html").read_text()
    assert "sites" not in str(footfall.ingest(logs, store="store", host="blog.example"))


def test_errors_and_bytes_are_not_doubled(write):
    backend = pages_of(SHOP) + [request for request in SHOP if request.get("status") == 404]
    front = write(combined(SHOP))
    alone, both = context_of([front]), context_of([front, write(combined(backend, lag=1, size=900))])
    for name in ("requests", "bytes", "statuses", "series"):
        assert both["traffic"][name] == alone["traffic"][name]
    assert both["fixes"]["broken"] == alone["fixes"]["broken"] != []
