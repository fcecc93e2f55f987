"""--log-format with Apache's directives and nginx's variables."""

import http.client
from datetime import datetime

import pytest
from helpers import FIREFOX, line, rows
from logs.parsing import parse

import footfall
from footfall import FootfallError

IP, TIME, GET = "198.51.100.7", "[10/Mar/2026:10:00:00 +0000]", '"GET /a HTTP/1.1"'
USUAL = {"peer": IP, "time": datetime(2026, 3, 10, 10), "path": "/a", "status": 200}
APACHE, NGINX, COMMON = (
    '%h %t "%r" %>s',
    '$remote_addr [$time_local] "$request" $status',
    f"{IP} {TIME} {GET} 200",
)


def assert_reads(text, log_format, **expected):
    [request] = parse(text, log_format)
    assert {name: request[name] for name in USUAL | expected} == USUAL | expected


@pytest.mark.parametrize(
    "pasted",
    [
        r'LogFormat "%h %t \"%r\" %>s" short',
        '# the short one\nLogFormat "%h %t \\\n  \\"%r\\" %>s\\n" short',
        r'CustomLog ${APACHE_LOG_DIR}/access.log "%h %t \"%r\" %>s" env=!quiet',
        'logFormat "%h %t "%r" %>s"',
        f"LogFormat '{APACHE}' short",
        'log_format main escape=none\n  \'$remote_addr \'  # who\'s there\n  "[$time_local] \\"$request\\" " $status;  # end',
        "'$remote_addr [$time_local] '  # when\n '\"$request\" $status';",
        '${REMOTE_ADDR} [${time_local}] "$request" $status',
    ],
)
def test_a_directive_as_it_stands_in_the_configuration(pasted):
    assert_reads(COMMON, pasted)


@pytest.mark.parametrize(
    ("directives", "text", "microsecond"),
    [
        ("%{end:}t %t", f"[10/Mar/2026:10:00:09 +0000] {TIME}", 0),
        ("%{end:usec}t", "1773136800250000", 250_000),
        ("%{end:%F %T}t %{begin:%F %T}t", "2026-03-10 10:00:09 2026-03-10 10:00:00", 0),
        ("%{sec}t.%{msec_frac}t", "1773136800.250", 250_000),
        ("%{sec}t%{usec_frac}t", "1773136800250000", 250_000),
        ("%{%s}t %{%F %T}t", "1773136800 2026-03-10 11:00:00", 0),
        ("[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t]", "[10/Mar/2026 11:00:00.250 +0100]", 250_000),
        ("%{%FT%T}t.%{usec_frac}tZ", "2026-03-10T10:00:00.000250Z", 250),
        ("%{%Y%m%d%H%M%S%z}t", "20260310050000-0500", 0),
        ("%{%a %b %d %T %z %Y}t", "Tue Mar 10 15:30:00 +0530 2026", 0),
        ("%{%a, %d %b %Y %T %Z}t", "Tue, 10 Mar 2026 10:00:00 GMT", 0),
        ("%{%F %T %z %Z}t", "2026-03-10 11:00:00 +0100 CET", 0),
        ("%{%F %T %Z}t", "2026-03-10 10:00:00 WET", 0),
        ("%{%c}t", "Tue Mar 10 10:00:00 2026", 0),
        ("%{%D %r}t", "03/10/26 10:00:00 AM", 0),
        ("%{%T}t|%p|%{%F}t", "10:00:00|80|2026-03-10", 0),
    ],
)
def test_apaches_times(directives, text, microsecond):
    time = USUAL["time"].replace(microsecond=microsecond)
    assert_reads(f"{IP} {text} {GET} 200", f'%h {directives} "%r" %>s', time=time)


@pytest.mark.parametrize(
    ("log_format", "text", "expected"),
    [
        ('%h %{%b %e %Y %T}t "%r" %>s', f"{IP} Mar  9 2026 10:00:00 {GET} 200", {"time": datetime(2026, 3, 9, 10)}),
        ('%h:%{remote}p %t "%r" %>s', f"2001:db8::7:5001 {TIME} {GET} 200", {"peer": "2001:db8::7"}),
        ("%h %u %t %m %U %q %>s %b", f"{IP} a b {TIME} GET /my 404 file ?b=1 200 5", {"path": "/my 404 file", "query": "b=1", "bytes": 5}),
        ("%h %t %>s %v%U%q", f"{IP} {TIME} 200 example.com/a b?c=1", {"path": "/a b", "query": "c=1", "host": "example.com"}),
        ("%h %t %r %>s %b", f"{IP} {TIME} GET /a 200 5", {"bytes": 5}),
        ("%h %t %r %>s %b", f"{IP} {TIME} - 408 5", {"path": None, "status": 408}),
        ("${SERVER_ID} " + APACHE, f"web1 {COMMON}", {}),
        (APACHE + "%X %f %O %^FB %{a}^ti %{c}L %{SSL_CIPHER}x 100%%", f"{COMMON}+ /srv/my site/a 5 9 - - - 100%", {"bytes": 5}),
        (APACHE + ' "%400,501{User-agent}i" "%!304{Referer}i"', f'{COMMON} "-" "https://example.org/"', {"logs_agent": False, "referrer": "https://example.org/"}),
        (APACHE + " %{URL}i %{Status}i %{Location}o %{host}C %{path}e", f"{COMMON} /b 404 /c d /e", {"host": None}),
        (APACHE + ' "%{Forwarded}i"', COMMON + r' "for=203.0.113.1;host=\"x;for=10.9.9.9\", For=\"[2001:db8::7]:80\""', {"forwarded": "203.0.113.1, [2001:db8::7]:80"}),
        (NGINX + " $http_user_agent $request_time $http_x_forwarded_for", f"{COMMON} R/2 (x, 5 y) 0.250 203.0.113.1, 10.0.0.1", {"agent": "R/2 (x, 5 y)", "duration_ms": 250, "forwarded": "203.0.113.1, 10.0.0.1"}),
        (NGINX + " $http_cookie $host", f"{COMMON} a=1; b=2 example.com", {"host": "example.com"}),
        (NGINX + " $sent_http_content_type $body_bytes_sent", f"{COMMON} text/html; charset=utf-8 5", {"bytes": 5, "content_type": "text/html"}),
        (NGINX + " $args $uri $request", f"{COMMON} q=/a /index.php GET /a HTTP/1.1", {"query": None}),
        (NGINX + " $upstream_addr $body_bytes_sent", f"{COMMON} 10.0.0.5:80, 10.0.0.6:80 : unix:/a 5", {"bytes": 5}),
        ("$remote_addr,$time_iso8601,$request_uri,$upstream_status,$status", f"{IP},2026-03-10T10:00:00+00:00,/a?b=1,2,502, 200,200", {}),
        ("$remote_addr $proxy_protocol_addr $realip_remote_addr $msec $uri $status", f"10.0.0.1 {IP} 10.0.0.2 1773136800.000 /a 200", {}),
        ("$remote_addr $msec $status$body_bytes_sent $server_port$request_uri", f"{IP} 1773136800.000 200512 443/a", {"bytes": 512}),
    ],
)  # fmt: skip
def test_each_variable_means_what_its_server_says(log_format, text, expected):
    assert_reads(text, log_format, **expected)


@pytest.mark.parametrize(
    ("log_format", "message"),
    [
        ("$masked [$time_local] $request", r"no client address.*passes over \$masked"),
        ("$hostname [$time_local] $request", "no client address"),
        ("$remote_addr$status $time_local $request", r"nothing separates \$remote_addr from \$status"),
        (NGINX + " $ssl_client_s_dn $http_user_agent", r"\$ssl_client_s_dn from \$http_user_agent"),
        ('%h %{%T}t "%r"', r"%\{%T\}t gives no whole date"),
        ('%h %{yyyy-MM-dd}t "%r"', r"%\{yyyy-MM-dd\}t is no time"),
        ('%h %l %u %t "%r" %>s|%b', "does not fit --log-format at %>s"),
        ('%h %l %u [%{%F %T}t] "%r"', r"time in line 1 cannot be read"),
    ],
)
def test_a_format_that_cannot_be_followed_names_the_variable(log_format, message, ingest):
    with pytest.raises(FootfallError, match=message):
        ingest(line(), log_format=log_format)


def test_what_nginx_writes_is_read_back(nginx, tmp_path):
    formats = [
        "'$remote_addr:$remote_port $hostname $time_local $request $status $http_user_agent $request_time'",
        "'$msec $remote_addr $scheme://$host:$server_port$uri$is_args$args $status $http_cookie \"$http_user_agent\"'",
        """escape=json '{"t":"$time_iso8601","a":"$remote_addr","u":"$request_uri","s":$status,"b":"$http_user_agent"}'""",
    ]
    directives = [f"log_format f{n} {format};" for n, format in enumerate(formats)]
    logs = "".join(f"access_log {tmp_path}/{n}.log f{n};" for n in range(len(formats)))
    address, process = nginx(f"{logs} return 404;", " ".join(directives))
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    for target in "/a?b=1", "/my%20200%20file":
        connection.request("GET", target, headers={"User-Agent": FIREFOX, "Cookie": "a=1; b=2"})
        connection.getresponse().read()
    connection.close()
    process.terminate()
    process.wait()
    for n, directive in enumerate(directives):
        result = footfall.ingest(f"{n}.log", store=f"store-{n}", log_format=directive)
        assert rows(result, "select peer, path, query, status, agent from requests order by line") == [
            ("127.0.0.1", "/a", "b=1", 404, FIREFOX),
            ("127.0.0.1", "/my 200 file", None, 404, FIREFOX),
        ]
