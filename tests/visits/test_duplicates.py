"""A request that is logged twice counts once, from its fuller line."""

import re

import pytest
from helpers import line, rows
from traffic import AGENTS, combined, common, pages_of, visits

import footfall

SITE = visits()
PAGES = pages_of(SITE)
VIEWS = """select client, agent, url, referrer from page_views join urls using (url_id) join sessions using (session_id)
    order by all"""


def ssl_request(requests):
    pattern = r'(\S+) - - (\[.*\]) (".*") \d+ (\d+)'
    return [re.sub(pattern, r"\2 \1 TLSv1.3 TLS_AES_256_GCM_SHA384 \3 \4", it) for it in common(requests)]


def together(*logs):
    return sorted((text for log in logs for text in log), key=lambda text: text.partition("[")[2][:20])


ECHOES = {
    "a second apart": [combined(SITE), combined(PAGES, lag=1, size=900)],
    "the backend sees the proxy": [combined(SITE), combined(PAGES, client="127.0.0.1")],
    "the backend sees the proxy's public address": [combined(SITE), combined(PAGES, client="203.0.113.9")],
    "the backend logs less": [combined(SITE), common(PAGES, client="10.0.0.1")],
    "the proxy logs less": [common(SITE, lag=-1), combined(SITE)],
    "a slow answer": [combined(SITE), combined(PAGES[:9], lag=25) + combined(PAGES[9:])],
    "two backends": [combined(SITE), *(combined(PAGES[n::2], lag=1) for n in range(2))],
    "three layers": [combined(SITE), common(SITE), combined(PAGES, client="127.0.0.1")],
    "behind a CDN that logs too": [
        combined(SITE),
        combined(PAGES, client="203.0.113.9", agent="Amazon CloudFront"),
    ],
    "twice in one file": [together(combined(SITE), combined(SITE))],
    "in two formats in one file": [together(common(SITE), combined(SITE))],
    "proxy and backend in one file": [together(combined(SITE), combined(PAGES, client="127.0.0.1"))],
}


@pytest.mark.parametrize("name", ECHOES)
def test_an_echo_changes_nothing_but_the_count_of_duplicates(name, write, ingest):
    alone, logs = ingest(combined(SITE)), list(map(write, ECHOES[name]))
    for log in reversed(logs):
        result = footfall.ingest(log, store="store")
    assert result.accounting == alone.accounting | {"duplicate": sum(map(len, ECHOES[name])) - len(SITE)}
    assert rows(result, VIEWS) == rows(alone, VIEWS)
    assert result.warnings == []
    assert rows(result, "select distinct session_id from requests where kind = 'duplicate'") == [(None,)]


def test_red_hats_logs(write, ingest):
    redirects = combined(PAGES[:40], status=301)
    logs = {"access_log": redirects, "ssl_access_log": common(SITE), "ssl_request_log": ssl_request(SITE)}
    result = footfall.ingest([write(lines, name) for name, lines in logs.items()], store="store")
    assert result.accounting == ingest(common(SITE)).accounting | {"duplicate": len(SITE), "redirect": 40}
    assert rows(result, "select distinct status from requests where kind = 'duplicate'") == [(None,)]


def test_two_proxies_before_one_backend(write):
    logs = [combined(SITE[::2]), combined(SITE[1::2]), combined(PAGES, client="10.0.0.1")]
    counts = footfall.ingest(map(write, logs), store="store").accounting
    assert (counts["page"], counts["duplicate"]) == (90, 90)


def test_a_real_repeat_is_kept(write):
    again = [request for request in SITE if request.get("status") == 404][:5]
    logs = [combined(SITE + again), combined(SITE + again, lag=1)]
    assert footfall.ingest(map(write, logs), store="store").accounting["error"] == 35
    assert footfall.ingest(write(together(*logs)), store="one").accounting["error"] == 35
    assert footfall.ingest(write(logs[0]), store="plain").accounting["error"] == 35


CHECKS = [
    line(path, 10 * n, "10.0.0.9", agent="kube-probe/1.30") for n in range(900) for path in ("/healthz", "/")
]
OTHERS = [request | {"client": request["client"].replace("240.", "242.")} for request in SITE]
NO_ECHOES = {
    "servers that share the load and a monitor": [together(combined(SITE[n::2]), CHECKS) for n in range(2)],
    "other visitors who do the same": [combined(SITE), combined(OTHERS)],
    "servers that see only their balancer": [common(SITE[n::2], client="10.0.0.1") for n in range(2)],
    "busy ones": [
        [
            line(f"/{(n * n + server) % 7}", n // 2, "10.0.0.1", agent=AGENTS[n % 2])
            for n in range(server, 900)
        ]
        for server in range(2)
    ],
    "a redirect to https": [combined(PAGES, status=301), combined(SITE)],
    "a redirect to https in one file": [together(combined(PAGES, status=301), combined(SITE))],
    "the same steps on two hosts": [
        [f"{host} {it}" for it in combined(SITE) for host in ("a.example", "b.example")]
    ],
    "the same steps on two sites": [
        combined(SITE),
        [it.replace("example.org", "b.example") for it in combined(SITE)],
    ],
}


@pytest.mark.parametrize("name", NO_ECHOES)
def test_like_lines_that_are_requests_of_their_own(name, write):
    counts = footfall.ingest(map(write, NO_ECHOES[name]), store="store").accounting
    assert "duplicate" not in counts and sum(counts.values()) == sum(map(len, NO_ECHOES[name]))
