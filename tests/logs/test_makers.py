"""What is a visitor's request in the logs of CDNs and platforms, and files whose records are no lines."""

import io
import json
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import column, line, rows
from logs.parsing import parse

import footfall

IP, TIME = "198.51.100.7", "2026-03-10T10:00:00Z"
CLOUDFLARE = {"ClientIP": IP, "ClientRequestURI": "/a", "EdgeStartTimestamp": TIME, "EdgeResponseStatus": 200}
FASTLY = {"timestamp": TIME, "client_ip": IP, "url": "/a", "fastly_is_edge": True}
AKAMAI = {"reqTimeSec": "1773136800", "cliIP": IP, "reqPath": "a"}
AZURE = {"time": TIME, "category": "FrontDoorAccessLog", "properties": {"clientIp": IP, "requestUri": "/a"}}
PROXY = {"timestamp": 1773136800000, "path": "/a", "userAgent": ["Reader/2"], "clientIp": IP}
VERCEL = {"deploymentId": "dpl_1", "timestamp": 1773136800100, "requestId": "r1", "proxy": PROXY}


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    ("record", "other"),
    [
        (CLOUDFLARE, {"ClientRequestSource": "earlyHintsCache"}),
        (CLOUDFLARE, {"WorkerSubrequest": True}),
        (CLOUDFLARE | {"ParentRayID": "00"}, {"ParentRayID": "0a1b"}),
        (FASTLY, {"fastly_is_edge": False}),
        (AKAMAI, {"isMidgress": "1"}),
        (AZURE, {"category": "FrontDoorWebApplicationFirewallLog"}),
        (AZURE, {"properties": AZURE["properties"] | {"isReceivedFromClient": False}}),
        (VERCEL, {"message": line()}),
        (VERCEL, {"requestId": "r2", "proxy": PROXY | {"statusCode": -1}}),
        (VERCEL, {"requestId": None, "proxy": None, "source": "build"}),
    ],
)
def test_a_platforms_own_lines_are_neither_requests_nor_rejects(record, other):
    assert [request["line"] for request in parse(json_lines(record, record | other))] == [0]


def test_a_vercel_request_is_its_first_line_with_a_status_however_the_file_grows(write):
    done = VERCEL | {"proxy": PROXY | {"statusCode": 404}}
    records = [VERCEL | {"requestId": "r0"}, VERCEL, done, done, done | {"requestId": "r2"}]
    for count in 2, 5:
        result = footfall.ingest(write(json_lines(*records[:count]), "drain.log"), store="store")
    assert rows(result, "select line, status from requests order by 1") == [(1, None), (3, 404), (5, 404)]


@pytest.mark.parametrize("respell", [str, str.lower])
def test_a_table_with_a_makers_names_is_read_as_its_json(respell):
    header = "ClientIP,ClientRequestURI,EdgeStartTimestamp,OriginResponseStatus,EdgeResponseStatus,ClientRequestSource\n"
    text = respell(header) + "".join(f"{IP},/a,{TIME},0,200,{source}\n" for source in ("eyeball", "purge"))
    assert [request["status"] for request in parse(text)] == [200]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"upstream": {"status": 502, "host": "web1", "bytes": 9}, "status": 200}, {"status": 200, "host": None, "bytes": None}),
        ({"upstream.status": 502, "tls": {"server_name": "a.example"}}, {"status": None, "host": None}),
        ({"host": {"name": "web1", "ip": "10.0.0.5"}, "agent": {"name": "shipper"}}, {"peer": IP, "host": None, "agent": None}),
        ({"host": "web1", "url.domain": "example.com", "status": "info", "http.status_code": 404}, {"host": "example.com", "status": 404}),
        ({"request": {"size": 90}, "response": {"size": 512, "headers": {"host": "a.example"}}}, {"bytes": 512, "host": None}),
        ({"client": {"user_agent": "R/2"}, "request.url.host": "example.com"}, {"agent": "R/2", "host": "example.com"}),
        ({"http_cf_connecting_ip": "203.0.113.1"}, {"peer": IP, "forwarded": "203.0.113.1"}),
    ],
)  # fmt: skip
def test_a_key_is_known_by_its_whole_path(keys, expected):
    [request] = parse(json.dumps(keys | {"@timestamp": TIME, "source": {"ip": IP}, "url.path": "/a"}))
    assert {name: request[name] for name in expected} == expected


def test_a_log_with_no_status_says_so(ingest):
    result = ingest(json_lines({"time": TIME, "ip": IP, "url": "/a", "outcome": 404}))
    assert "No status was found in" in result.warnings[0]


def test_opentelemetrys_file_format(write):
    def record(path):
        values = {"client.address": IP, "url.path": path, "http.response.status_code": "404"}
        attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
        attributes.append(
            {"key": "user_agent.original", "value": {"arrayValue": {"values": [{"stringValue": "R/2"}]}}}
        )
        return {"timeUnixNano": "1773136800000000000", "attributes": attributes}

    batches = [
        [record("/a"), record("/b")],
        [{"body": {"stringValue": line("/c", 5, agent="R/2", status=404)}}],
    ]
    text = json_lines(*({"resourceLogs": [{"scopeLogs": [{"logRecords": batch}]}]} for batch in batches))
    for size in len(text) - 20, len(text):
        result = footfall.ingest(write(text[:size], "otel.json"), store="store")
    assert rows(result, "select path, status, agent from requests order by line") == [
        (path, 404, "R/2") for path in ("/a", "/b", "/c")
    ]


def test_azures_batches(ingest):
    assert column(ingest(json_lines({"records": [AZURE, AZURE]})), "select client from requests") == [IP, IP]


def test_cloudfronts_parquet(write, monkeypatch):
    values = {
        "date": "2026-03-10", "time": "10:00:00", "x_edge_location": "AAA1", "c_ip": IP, "cs_uri_stem": "/a",
        "cs_Host": "d1.example.net", "x_host_header": "example.com", "sc_status": "200", "cs_Referer": None,
        "cs_User_Agent": "Reader/2%20(x)", "time_taken": "0.082",
    }  # fmt: skip
    pq.write_table(pa.Table.from_pylist([values] * 3), packed := io.BytesIO())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed.getvalue())))
    for store, source in enumerate([write(packed.getvalue()), "-"]):
        result = footfall.ingest(source, store=str(store), timezone="Asia/Tokyo")
        assert rows(result, "select time, host, agent, duration_ms from requests") == 3 * [
            (datetime(2026, 3, 10, 10), "example.com", "Reader/2 (x)", 82)
        ]
    assert "damaged" in footfall.ingest(write(packed.getvalue()[:-9]), store="0").warnings[0]
