"""A CDN that hides the clients or their agents is named, and an ordinary network is not taken for one."""

import random

import pytest
from helpers import column, paths
from traffic import combined, common, pages_of, visits

SITE = visits(count=60)


def from_edges(requests, networks=("203.0.113",), size=40, **changes):
    draw = random.Random(0)
    return [it | {"client": f"{draw.choice(networks)}.{draw.randint(1, size)}"} | changes for it in requests]


@pytest.mark.parametrize(
    "lines",
    [
        combined(from_edges(SITE)),
        common(from_edges(SITE)),
        combined(from_edges(SITE, ("203.0.113", "192.0.2", "198.51.100"), 250)),
        combined(from_edges(pages_of(SITE), size=15)),
        combined(from_edges(SITE, agent="Amazon CloudFront", referrer="-")),
    ],
    ids=["one network", "no referrers", "three networks", "files are cached", "agent overwritten too"],
)
def test_many_addresses_hide_the_visitors(lines, ingest):
    result = ingest(lines)
    assert paths(result) == []
    assert "many addresses" in result.warnings[0] and "X-Forwarded-For" in result.warnings[0]


def test_the_advice_mends_it(ingest):
    edges = combined(from_edges(SITE))
    lines = [f'{text[:-1]} "{request["client"]}"\n' for text, request in zip(edges, SITE, strict=True)]
    assert "--trusted-proxy" in ingest(lines).warnings[0]
    result = ingest(lines, trusted_proxy="203.0.113.0/24")
    assert (len(paths(result)), result.warnings) == (60, [])


@pytest.mark.parametrize("agent", ["Amazon CloudFront", "SomeEdge/2.1"])
def test_an_overwritten_agent_makes_nobody_a_robot(agent, ingest):
    result = ingest(combined(SITE, agent=agent, referrer="-"))
    assert len(paths(result)) == 60
    assert column(result, "select distinct browser from sessions") == [None]
    assert "pass on User-Agent" in result.warnings[0]


def in_network(network, size):
    clients = {request["client"]: None for request in SITE}
    inside = {client: f"{network}.{1 + n % size}" for n, client in enumerate(clients)}
    return [request | {"client": inside[request["client"]]} for request in SITE]


@pytest.mark.parametrize(
    "lines",
    [
        combined(in_network("192.0.2", 250)),
        combined(in_network("10.1.2", 20)),
        combined(
            SITE + from_edges(visits(count=200, seed=1), agent="Mozilla/5.0 (compatible; Googlebot/2.1)")
        ),
        combined(SITE + pages_of(visits(count=900, seed=1)), agent="python-requests/2.32"),
    ],
    ids=["campus", "office", "a crawler with many addresses", "scripts"],
)
def test_an_ordinary_log_gets_no_such_warning(lines, ingest):
    assert ingest(lines).warnings == []
