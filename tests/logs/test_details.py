"""Response time, content type, cache status, country and `logs_referrer`, as the parser gives them."""

import json

import pytest
from helpers import line
from logs.parsing import parse

from footfall.logs.formats.names import CATALOGUE, meaning

NO_DETAILS = dict.fromkeys(("duration_ms", "content_type", "cache_status", "country"))
SAMPLES = [(entry["name"], sample) for entry in CATALOGUE["format"] for sample in entry["samples"]]
COMMON = '198.51.100.7 [10/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200'
APACHE, NGINX = '%h %t "%r" %>s', '$remote_addr [$time_local] "$request" $status'
REQUEST = {"ip": "198.51.100.7", "timestamp": 1773136800, "url": "/a", "status": 200}


def assert_details(text, log_format=None, **expected):
    [request] = parse(text, log_format)
    expected = NO_DETAILS | expected
    assert {name: request[name] for name in expected} == pytest.approx(expected)


def table(column, values):
    return "\n".join(
        [f"ip;time;url;{column}", *(f'198.51.100.7;1773136800;/a;"{value}"' for value in values)]
    )


def w3c(columns, values, software=""):
    return f"{software}#Fields: date time c-ip cs-uri-stem {columns}\n2026-03-10 10:00:00 198.51.100.7 /a {values}"


@pytest.mark.parametrize(("name", "sample"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_each_sample_of_the_catalogue(name, sample):
    assert_details(sample["line"], **sample.get("details", {}))


def test_no_name_is_both_a_field_and_a_detail():
    assert not [name for names in CATALOGUE["details"].values() for name in names if meaning(name)]


@pytest.mark.parametrize(
    ("log_format", "values", "expected"),
    [
        (APACHE + " %D", "1500", {"duration_ms": 1.5}),
        (APACHE + " %T", "2", {"duration_ms": 2000}),
        (APACHE + " %{s}T", "2", {"duration_ms": 2000}),
        (APACHE + " %{ms}T", "15", {"duration_ms": 15}),
        (APACHE + " %{us}T", "1500", {"duration_ms": 1.5}),
        (APACHE + " %T/%D", "1/1500000", {"duration_ms": 1500}),
        (APACHE + " %T%D", "11500000", {}),
        (APACHE + ' "%{Content-Type}o" "%{Content-Type}i"', '"Text/HTML; charset=UTF-8" "image/png"', {"content_type": "text/html"}),
        (APACHE + " %{X-Cache}o %{GEOIP_COUNTRY_CODE}e %{status}e", "MISS SE 404", {"cache_status": "miss", "country": "SE", "status": 200}),
        (APACHE + " %{CF-IPCountry}i", "SE", {"country": "SE", "logs_referrer": False}),
        (NGINX + " $request_time $upstream_response_time", "0.250 0.100", {"duration_ms": 250}),
        (NGINX + " $upstream_response_time $content_type $http_content_type", "0.100 text/html text/html", {}),
        (NGINX + " $sent_http_content_type $upstream_cache_status", "text/html; charset=utf-8 EXPIRED", {"content_type": "text/html", "cache_status": "expired"}),
        (NGINX + ' $geoip_country_code "$http_referer"', 'NA "-"', {"country": "NA", "logs_referrer": True}),
        (NGINX + " $http_cf_ipcountry", "XX", {}),
    ],
)  # fmt: skip
def test_the_users_own_format(log_format, values, expected):
    assert_details(f"{COMMON} {values}", log_format, **expected)


def test_each_line_keeps_the_details_of_its_own_suffix():
    suffixes = ["", ' 17 "web@docker" - 3ms', " 89 0.002 [web-80] [] - - - - 0a1b", " TCP_HIT:HIER_NONE"]
    requests = parse("\n".join(line().rstrip() + suffix for suffix in suffixes))
    assert [request["duration_ms"] for request in requests] == [None, 3, 2, None]
    assert [request["cache_status"] for request in requests] == [None, None, None, "hit"]


@pytest.mark.parametrize("extra", ["1500", "0.250 0.100", "89 1500 [web]", '"-" 0.250'])
def test_an_unnamed_number_after_a_combined_line_is_no_duration(extra):
    assert_details(f"{line().rstrip()} {extra}", logs_referrer=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (w3c("time-taken", "15", "#Software: Microsoft Internet Information Services 10.0\n"), {"duration_ms": 15}),
        (w3c("sc-win32-status time-taken cs(Referer)", "0 15 -"), {"duration_ms": 15, "logs_referrer": True}),
        (w3c("time-taken", "15"), {"logs_referrer": False}),
        (w3c("sc(Content-Type) cs(Content-Type)", "image/svg+xml text/plain"), {"content_type": "image/svg+xml"}),
        (w3c("time-taken x-edge-result-type x-edge-response-result-type c-country", "0.082 Error Hit NA"), {"duration_ms": 82, "cache_status": "hit", "country": "NA"}),
        (w3c("sc-win32-status time-taken c-country", ""), {}),
        ("ip,time,url,referer,latency_ms,country\n198.51.100.7,1773136800,/a,,7", {"duration_ms": 7, "logs_referrer": True}),
    ],
)  # fmt: skip
def test_tables_with_a_header(text, expected):
    assert_details(text, **expected)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"request_time": "0.004", "upstream_cache_status": "", "referer": ""}, {"duration_ms": 4, "logs_referrer": True}),
        ({"event": {"duration": 2500000}, "source": {"geo": {"country_iso_code": "SE"}}}, {"duration_ms": 2.5, "country": "SE"}),
        ({"duration": 12, "response_flags": "-"}, {"duration_ms": 12}),
        ({"duration": 12}, {"logs_referrer": False}),
        ({"duration": "12.5ms"}, {"duration_ms": 12.5}),
        ({"upstream": {"duration_ms": 3}, "content_type": "text/html"}, {}),
        ({"duration_ms": {"total": 3}, "country": [], "cache": True}, {}),
        ({"request": {"time": 1773136800}}, {}),
    ],
)  # fmt: skip
def test_json_keys_are_known_by_name(keys, expected):
    assert_details(json.dumps(REQUEST | keys), **expected)


@pytest.mark.parametrize(("duration", "expected"), [("1e-05", 0.01), ("12", None), ('"1.5ms"', 1.5), ('"250µs"', 0.25)])  # fmt: skip
def test_caddys_duration_formats(duration, expected):
    text = '{"ts":1773136800.0,"request":{"remote_ip":"198.51.100.7","uri":"/a"},"duration":%s}'
    assert_details(text % duration, duration_ms=expected)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], None),
        (["cacheLookup", "cacheHit"], "hit"),
        (["cacheLookup", "cacheHit", "cacheValidatedWithOriginServer"], "revalidated"),
    ],
)
def test_google_clouds_cache_flags(flags, expected):
    request = {"requestUrl": "/a", "remoteIp": "198.51.100.7"} | dict.fromkeys(flags, True)
    assert_details(json.dumps({"timestamp": 1773136800, "httpRequest": request}), cache_status=expected)


def test_haproxy_gives_neither_a_partial_time_nor_the_requests_type():
    assert_details(
        '198.51.100.7:5001 [10/Mar/2026:10:00:00.000] web app/s1 0/0/1/2/+3 200 +5 - - ---- 1/1/0/0/0 0/0 {application/json} "POST /a HTTP/1.1"'
    )


@pytest.mark.parametrize(
    ("column", "name", "expected"),
    [
        ("request_time", "duration_ms", {"0.5": 500, "0": 0, "1,250": 1250, "5E-01": 500, "3 ms": 3, "1773136800": None}),
        ("duration_ms", "duration_ms", {"0,5": 0.5, "1,250": None, "-1": None, "1e99": None, "inf": None, "slow": None, "٣": None, "": None}),
        ("mime_type", "content_type", {"TEXT/Html;charset=x": "text/html", "font/woff2": "font/woff2", "html": None, "a/b c": None, "-": None}),
        ("country", "country", {"se": "SE", "XK": "XK", "XX": None, "T1": None, "EU": None, "SWE": None, "Sweden": None, "NA": None}),
        ("x-cache", "cache_status", {"Hit from cloudfront": "hit", "MISS, HIT": "hit", "stream_hit": "hit", "UPDATING": "stale", "BYPASS": "bypass", "Error": None, "white": None}),
        ("cache_status", "cache_status", {"TCP_REFRESH_UNMODIFIED": "revalidated", "TCP_REFRESH_MODIFIED": "expired", "TCP_REFRESH_FAIL_OLD": "stale", "TCP_CLIENT_REFRESH_MISS": "bypass", "TCP_DENIED": None}),
    ],
)  # fmt: skip
def test_values_are_normalised_and_bad_ones_reject_nothing(column, name, expected):
    assert [request[name] for request in parse(table(column, expected))] == list(expected.values())
