import json
from datetime import datetime

import pytest
from helpers import column, line, rows
from logs.parsing import parse

from footfall import FootfallError
from footfall.logs.formats.names import CATALOGUE

USUAL = {"client": "198.51.100.7", "time": datetime(2026, 3, 10, 10), "path": "/a", "status": 200}
SAMPLES = [(it["name"], sample) for it in CATALOGUE["format"] for sample in it["samples"]]


def assert_reads(result, **expected):
    wanted = {key: None if value is False else value for key, value in (USUAL | expected).items()}
    assert result.sql(f"select {', '.join(wanted)} from requests").to_pylist() == [wanted]
    assert result.accounting["rejected"] == 0


@pytest.mark.parametrize(("name", "sample"), SAMPLES, ids=[it[0] for it in SAMPLES])
def test_each_sample_of_the_catalogue(name, sample, ingest):
    expected = dict(sample)
    text = expected.pop("line") + "\n"
    expected.pop("details", None)  # test_details.py checks them
    assert_reads(ingest(text), **expected)
    assert parse(text, name) == parse(text)


def test_each_wrapper_around_every_format():
    texts = [entry["samples"][0]["line"] for entry in CATALOGUE["format"]]
    expected = [parse(text)[0] | {"line": 0} for text in texts]
    for wrapper in CATALOGUE["wrapper"]:
        wrapped = [
            wrapping.replace("LINE", json.dumps(text + "\n") if wrapping[0] == "{" else text)
            for wrapping in wrapper["samples"]
            for text in texts
        ]
        found = [request | {"line": 0} for request in parse("\n".join(wrapped))]
        assert found == expected * len(wrapper["samples"]), wrapper["name"]


def test_caddys_error_line_is_no_second_request(ingest):
    text = '{"level":"error","ts":1773136800.0,"logger":"http.log.%s","request":{"remote_ip":"198.51.100.7","uri":"/a"},"status":502}\n'
    result = ingest([text % "error.log0", text % "access.log0"])
    assert rows(result, "select line from requests") == [(2,)]
    assert rows(result, "select reason from rejects") == [("it belongs to an error log",)]


def test_kubernetes_pieces_are_joined(ingest):
    text = line().rstrip("\n")
    result = ingest(f"2026-03-10T10:01:39Z stdout P {text[:30]}\n2026-03-10T10:01:39Z stdout F {text[30:]}\n")
    assert_reads(result)
    assert sum(result.accounting.values()) == 2


@pytest.mark.parametrize(
    ("log_format", "text", "expected"),
    [
        (r'LogFormat "%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"" combined', line(agent="R/2 (x)"), {"agent": "R/2 (x)"}),
        ('%h %l %u %t "%r" %>s %b', line(), {"bytes": 512}),
        ('%a %{c}a %t "%r" %>s %<s', '198.51.100.7 10.0.0.1 [10/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 302\n', {"peer": "198.51.100.7"}),
        ('$remote_addr [$time_local] "$request" $status $uri', '198.51.100.7 [10/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 /index.php\n', {}),
        (r"%a\t%{%F %T}t\t%m\t%U%q\t%s", "198.51.100.7\t2026-03-10 10:00:00\tGET\t/a?b=1\t200\n", {"query": "b=1"}),
        ("%{sec}t.%{msec_frac}t %V %h %r %!200,304{Referer}i %s %{User-Agent}i", "1773136800.000 example.com 198.51.100.7 GET /a HTTP/1.1 - 200 R/2 (x y)\n", {"host": "example.com", "agent": "R/2 (x y)"}),
        ('%{X-Forwarded-For}i %h %t "%r" %s', '203.0.113.1, 198.51.100.7 10.0.0.1 [10/Mar/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200\n', {"peer": "10.0.0.1"}),
        ("log_format main '$remote_addr|$time_iso8601|'\n    '$status|$scheme://$host$request_uri|$http_user_agent';", "198.51.100.7|2026-03-10T11:00:00+01:00|200|https://example.com/a?b=1|R/2 (x)\n", {"host": "example.com", "query": "b=1", "agent": "R/2 (x)"}),
        ("$time_local $remote_addr $uri$is_args$args $upstream_addr $status", "10/Mar/2026:10:00:00 +0000 198.51.100.7 /a 10.0.0.5:80, 10.0.0.6:80 200\n", {}),
        ("""log_format j escape=json '{"t":"$msec","who":"$remote_addr","u":"$request_uri","s":$status}';""", '{"t":"1773136800.000","who":"198.51.100.7","u":"/a","s":200}\n', {}),
        ("COMBINED", line(), {}),
        ("VCOMBINED", "example.com:443 " + line(), {"host": "example.com"}),
    ],
)  # fmt: skip
def test_the_users_own_format(log_format, text, expected, ingest):
    assert_reads(ingest(text, log_format=log_format), **expected)


@pytest.mark.parametrize(
    ("log_format", "message"),
    [
        ("apache9", "there is no log format"),
        ('%t "%r" %s', "no client address"),
        ("$remote_addr$status $time_local $request", "nothing separates"),
        ('%h %^[%d:%t %^] "%r" %s %b', "GoAccess"),
        ("$remote_addr|$time_local|$request", "does not fit --log-format"),
    ],
)
def test_a_wrong_format_is_explained(log_format, message, ingest):
    with pytest.raises(FootfallError, match=message):
        ingest(line(), log_format=log_format)


@pytest.mark.parametrize(
    "text",
    [
        "host,time,method,url,response,bytes\n198.51.100.7,1773136800,GET,/a,200,5\n",
        "ip,time,http_request,status\n198.51.100.7,1773136800,GET /a HTTP/1.1,200\n",
        "IP\tTimestamp\tPath\tStatus Code\n198.51.100.7\t2026-03-10T10:00:00Z\t/a\t200\n",
        'Visits in March\n\n"date";"time";"client_ip";"request";"status"\n"10.03.2026";"10:00";"198.51.100.7";"GET /a HTTP/1.1";"200"\n;;;;\n',
        ',ip,agent,time,url,status\n0,198.51.100.7,"R ""x"", y",2026-03-10 10:00:00+00:00,/a,200.0\n',
        'ip, agent, time, url, status\n198.51.100.7, "R, y", 1773136800000, /a, 200\n',
        "#Date: 2026-03-09 23:00:00\n#Fields: time c-ip cs-uri-stem sc-status\n10:00:00 198.51.100.7 /a 200\n",
    ],
)
def test_tables_with_a_header(text, ingest):
    assert_reads(ingest(text))


@pytest.mark.parametrize("size", ["12345", "12,345", "12.345", "12 345", "12345.0", "1.2345E+04"])
def test_numbers_as_spreadsheets_write_them(size, ingest):
    assert_reads(
        ingest(f"ip;time;url;status;bytes\n198.51.100.7;1773136800;/a;2.00E+02;{size}\n"), bytes=12345
    )


def test_a_rejected_row_names_its_column(ingest):
    table = [
        "ip,time,url,status",
        "198.51.100.7,1773136800,/a,200",
        "198.51.100.7,noon,/a,200",
        "198.51.100.7,1773136800,/a,OK",
        "Total",
    ]
    reasons = column(ingest(it + "\n" for it in table), "select reason from rejects order by line")
    assert reasons == ["its time cannot be read", "its status cannot be read", "it has too few fields"]


def test_a_table_without_a_client_says_so(ingest):
    with pytest.raises(FootfallError, match="no column for the client address"):
        ingest("time,url,status\n1773136800,/a,200\n")


def test_an_open_quote_in_a_table_costs_no_other_line(ingest):
    result = ingest('ip,time,agent,url\n198.51.100.7,1773136800,"a"",/a\n198.51.100.7,1773136801,"b",/b\n')
    assert column(result, "select path from requests order by line") == ["/a", "/b"]


@pytest.mark.parametrize(
    ("time", "options"),
    [
        ("1773136800", {}),
        ("1773136800000000", {}),
        ("1773136800000000000", {}),
        ("2026-03-10T15:30:00+05:30", {}),
        ("2026-03-10 05:00:00 -0500", {}),
        ("2026-03-10T06:30:00-03:30", {"timezone": "Asia/Tokyo"}),
        ("2026/03/10 10:00:00 UTC", {}),
        ("10 Mar 2026 10:00:00 GMT", {}),
        ("2026-03-10 06:00:00", {"timezone": "America/New_York"}),  # two days into daylight saving
        ("03/10/2026 10:00 AM", {"time_format": "%m/%d/%Y %I:%M %p"}),
    ],
)
def test_spellings_of_time(time, options, ingest):
    assert_reads(ingest(f"ip,time,url,status\n198.51.100.7,{time},/a,200\n", **options))


def test_day_and_month_are_never_guessed(ingest):
    table = "ip,time,url\n198.51.100.7,10/03/2026 10:00,/a\n"
    with pytest.raises(FootfallError, match=r"10/03/2026 10:00.*--time-format"):
        ingest(table)
    settled = ingest(table + "198.51.100.7,13/03/2026 10:00,/a\n")
    assert column(settled, "select min(time) from requests") == [USUAL["time"]]


@pytest.mark.parametrize(
    ("time", "reason"),
    [
        ("10/Mär/2026:10:00:00", "not English"),
        ("31/Feb/2026:10:00:00", "its time"),
        ("10/Mar/2026:25:00:00", "its time"),
    ],
)
def test_impossible_times_are_rejected_with_the_reason(time, reason, ingest):
    result = ingest([line(), line().replace("10/Mar/2026:10:00:00", time)])
    [(number, why)] = rows(result, "select line, reason from rejects")
    assert number == 2
    assert reason in why


@pytest.mark.parametrize(
    "client",
    ["2001:DB8:0:0:0:0:0:7", "2001:0db8::0007", "[2001:db8::7]", "[2001:db8::7]:5001", "2001:db8::7%eth0"],
)
def test_spellings_of_ipv6(client, ingest):
    assert_reads(ingest(line(client=client)), client="2001:db8::7")


def test_an_ipv4_address_inside_ipv6(ingest):
    assert_reads(ingest(line(client="::ffff:198.51.100.7")))


@pytest.mark.parametrize(
    ("target", "path", "query"),
    [
        ("/a b", "/a b", None),
        ('/a"b', '/a"b', None),
        ("/%D0%B4%D0%BE%D0%BC?q=%20", "/дом", "q=%20"),
        ("/caf%E9", "/caf%E9", None),
        ("/100%", "/100%", None),
        ("/a%0ab%2fc", "/a%0Ab%2Fc", None),
        ("http://example.com?b=1", "/", "b=1"),
    ],
)
def test_odd_but_legal_targets(target, path, query, ingest):
    assert_reads(ingest(line(target)), path=path, query=query)


def test_a_format_that_changes_within_a_file(ingest):
    common = [it.split(' "-"')[0] + "\n" for it in (line(second=n, client="203.0.113.9") for n in range(300))]
    json_line = '{"time":1773136800,"ip":"198.51.100.7","url":"/a","agent":"Reader/2"}\n'
    result = ingest([*common, *(line(f"/{n}", 40 * n) for n in range(300)), json_line])
    assert rows(result, "select count(*), count(agent) from requests") == [(601, 301)]
    assert column(result, "select robot from sessions where client = '203.0.113.9'") == [None]
