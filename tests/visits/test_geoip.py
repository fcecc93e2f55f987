"""Countries and network owners, from small databases in MaxMind's format that the tests write."""

import json
import random
from pathlib import Path

import pytest
from helpers import column, line, rows
from mmdb_writer import MMDBWriter
from netaddr import IPSet

import footfall


def database(name, records, **options):
    writer = MMDBWriter(**options)
    for network, record in records.items():
        writer.insert_network(IPSet([network]), record)
    writer.to_db_file(name)
    return name


def owners(names):
    return database(
        "asn.mmdb", {net: {"autonomous_system_organization": name} for net, name in names.items()}
    )


def test_each_database_adds_what_it_knows_and_the_store_remembers_them(ingest, write, monkeypatch):
    records = {
        "198.51.100.0/24": {"country": {"iso_code": "FR"}, "registered_country": {"iso_code": "US"}},
        "2001:db8::/32": {"country_code": "NO", "as_name": "Fjord Net"},
    }
    files = [
        owners({"198.51.0.0/16": "Example Télécom"}),
        database("c.mmdb", records, ip_version=6, ipv4_compatible=True),
    ]
    clients = ["198.51.100.7", "2001:db8::1", "203.0.113.9", "pc.example.org"]
    result = ingest([line("/", n, client) for n, client in enumerate(clients)], geoip=files)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    footfall.ingest(write([line("/", 9, "198.51.7.7")]), store=result.store)
    assert rows(result, "select country, network_owner from sessions order by started") == [
        ("FR", "Example Télécom"),
        ("NO", "Fjord Net"),
        (None, None),
        (None, None),
        (None, "Example Télécom"),
    ]
    assert result.stats(where="network_owner=example*")["visits"].to_pylist() == [2]


def test_the_logs_own_country_wins(ingest):
    request = {
        "time": "2026-03-10T10:00:00Z",
        "remote_addr": "198.51.100.7",
        "request": "GET / HTTP/1.1",
        "status": 200,
    }
    file = database("c.mmdb", {"198.51.100.0/24": {"country": {"iso_code": "FR"}}})
    result = ingest([json.dumps(request | {"country": "BE"}) + "\n"], geoip=file)
    assert column(result, "select country from sessions") == ["BE"]


@pytest.mark.parametrize("content", [None, b"", b"no database"])
def test_a_bad_database_is_named(content, ingest):
    if content is not None:
        Path("bad.mmdb").write_bytes(content)
    with pytest.raises(footfall.FootfallError, match=r"bad\.mmdb"):
        ingest([line()], geoip="bad.mmdb")


def test_an_owner_ties_scattered_robots_together(ingest):
    """Each visitor has a network of its own. Of the people, three in ten load no files, and look like the robots."""
    rng, lines = random.Random(0), []
    for number in range(500):
        client, at = f"{20 + number % 2}.{number // 2}.3.4", 100 * number
        lines.append(line(f"/{rng.randrange(5)}", at, client, referrer="https://www.google.com/"))
        if number % 2 == 0 and rng.random() < 0.7:
            lines.append(line("/site.css", at + 1, client, referrer="https://example.org/"))
    query = (
        "select avg((robot is null)::int) from sessions group by client[:2] order by any_value(client[:2])"
    )
    without = column(ingest(lines), query)
    people, robots = column(
        ingest(lines, geoip=owners({"20.0.0.0/8": "Homes", "21.0.0.0/8": "Servers"})), query
    )
    assert people >= max(without[0], 0.95) and robots < 0.05, (without, people, robots)
    assert without[0] - without[1] < 0.8


def test_rules_name_a_network_by_its_owner(mine):
    lines = [line(f"/{'ab'[n % 2]}/{n % 3}", 99 * n, f"{20 + n % 2}.0.{n}.4") for n in range(200)]
    result = mine(lines, geoip=owners({"20.0.0.0/8": "Homes", "21.0.0.0/8": "College"}))
    sentences = " ".join(result.rules["sentence"].to_pylist())
    assert "come from the network of College" in sentences and "21.0" not in sentences
