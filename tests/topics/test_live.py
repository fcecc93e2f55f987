"""Fetching, against real servers on loopback."""

import gzip
import shutil
import ssl
import subprocess
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import line, rows, visit_lines

import footfall
from footfall.topics.pages import live


@pytest.fixture
def serve():
    """Start a server. An answer is a status, headers and body, or a list of them to give in turn."""
    servers = []

    def serve(answers, certificate=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.asked.append((self.path, time.monotonic(), self.headers))
                answer = answers.get(self.path, (404, {}, b""))
                if isinstance(answer, bytes):  # the start of an answer that never ends
                    with suppress(OSError):
                        for drop in [answer, *[b"x"] * 200]:
                            self.wfile.write(drop)
                            time.sleep(0.05)
                    return
                status, headers, body = answer.pop(0) if isinstance(answer, list) else answer
                if "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]:
                    status, body = 304, b""
                self.send_response_only(status)
                for name, value in {
                    "Content-Type": "text/html",
                    "Content-Length": len(body),
                    **headers,
                }.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.asked, server.address = [], f"http://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.address = server.address.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def page(text, **headers):
    return 200, headers, f"<h1>{text}</h1>".encode()


def asked(server):
    return [request[0] for request in server.asked]


def outcomes(result):
    return dict(rows(result, "select url, outcome from pages join urls using (url_id)"))


def test_only_safe_pages_of_the_named_origin_are_fetched(serve, mine):
    other = serve({"/x": page("Elsewhere")})
    site = serve(
        {
            "/robots.txt": (200, {}, b"User-agent: *\nDisallow: /private\n"),
            "/caf%C3%A9?id=1": page("Coffee", **{"Set-Cookie": "a=1"}),
            "/guide/": page("Guide"),
            "/moved": (301, {"Location": "/guide/"}, b""),
            "/away": (302, {"Location": f"{other.address}/x"}, b""),
            "/trap": (302, {"Location": "/logout"}, b""),
            "/sneak": (302, {"Location": "/private/a"}, b""),
            "/loop": (302, {"Location": "/loop"}, b""),
            "/broken": (500, {}, b"<h1>Oops</h1>"),
            "/staff": (302, {"Location": "/login?next=/staff"}, b""),
            "/login?next=/staff": page("Sign in"),
            "/closed": (403, {}, b""),
            "/soft": page("Page not found"),
            "/film": (200, {"Content-Type": "video/mp4"}, b"x"),
            "/bomb": (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(30 << 20))),
        }
    )
    expected = {
        "/café?id=1": "read", "/guide": "read", "/moved": "read", "/away": "elsewhere", "/trap": "unsafe", "/sneak": "forbidden",
        "/staff": "refused", "/closed": "refused", "/loop": "failed", "/broken": "failed", "/soft": "error page", "/film": "unsupported", "/bomb": "too large", "/private/a": "forbidden",
        "/account/logout": "unsafe", "/cart/add/7": "unsafe", "/shop?action=remove&id=7": "unsafe", "/f/9f86d081884c7d659a2f": "unsafe",
        f"/@127.0.0.1:{other.server_port}/x": "unsafe",
    }  # fmt: skip
    visits = [[url] for url in expected] + [["/shop?action=remove&id=7"], ["/guide?token=opensesame"]]
    assert outcomes(mine(visit_lines(visits), site=site.address, fetch_rate=1000)) == expected
    assert not other.asked
    assert not [
        path
        for path in asked(site)
        for word in ("logout", "private", "cart", "remove", "9f86", "opensesame")
        if word in path
    ]
    assert not [request for request in site.asked if "Cookie" in request[2]]


def test_pages_are_revalidated_and_never_fetched_unasked(serve, write):
    answers = {"/a": page("First", ETag='"1"'), "/b": page("Second", ETag='"1"')}
    site = serve(answers)
    footfall.mine(write(visit_lines([["/a", "/b"]])), site=site.address, store="store", report=None)
    answers |= {"/a": page("Not sent", ETag='"1"'), "/b": page("Changed", ETag='"2"')}
    result = footfall.mine(site=site.address, store="store", report=None)
    assert rows(result, "select title from pages order by url_id") == [("First",), ("Changed",)]
    site.asked.clear()
    assert outcomes(footfall.mine(store="store", report=None)) == {"/a": "read", "/b": "read"}
    assert not site.asked


def test_the_rate_and_retry_after_are_obeyed(serve, mine):
    site = serve(
        {
            "/a": [(429, {"Retry-After": "1"}, b""), page("First")],
            "/b": page("Second"),
            "/c": (503, {"Retry-After": "3600"}, b""),
        }
    )
    result = mine(
        visit_lines(["/a", "/b", "/c", "/d"][:length] for length in range(1, 5)),
        site=site.address,
        fetch_rate=5,
    )
    assert asked(site) == ["/robots.txt", "/a", "/a", "/b", "/c"]
    times = [request[1] for request in site.asked]
    assert times[2] - times[1] >= 1
    assert times[4] - times[2] >= 0.3
    assert "a pause of 3600 seconds" in result.warnings[0]


@pytest.mark.parametrize("status", [200, 203])
def test_robots_txt_is_obeyed_whatever_its_address_and_type(status, serve, mine):
    rules = status, {"Content-Type": "binary/octet-stream"}, b"User-agent: *\nDisallow: /b\n"
    site = serve({"/robots.txt": (301, {"Location": "/rules"}, b""), "/rules": rules, "/a": page("First")})
    assert outcomes(mine(visit_lines([["/a", "/b"]]), site=site.address)) == {"/a": "read", "/b": "forbidden"}


def test_an_empty_robots_txt_forbids_nothing(serve, mine):
    site = serve({"/robots.txt": (204, {}, b""), "/a": page("First")})
    assert outcomes(mine(visit_lines([["/a"]]), site=site.address)) == {"/a": "read"}


def test_a_failing_robots_txt_forbids_everything(serve, mine):
    site = serve({"/robots.txt": (500, {}, b""), "/a": page("First")})
    assert outcomes(mine(visit_lines([["/a"]]), site=site.address)) == {"/a": "not tried"}


def test_only_the_most_viewed_pages_are_fetched(serve, mine):
    site = serve({"/a": page("First"), "/b": page("Second")})
    result = mine(visit_lines([["/a", "/b"], ["/b"]]), site=site.address, max_pages=1)
    assert outcomes(result) == {"/a": "not tried", "/b": "read"}


def fetched(site, *urls):
    with live.LiveSite(site.address, [""], 1000) as client:
        return [client.fetch(url, None) for url in urls], client.warnings()


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_dripping_headers_and_bodies_end_at_the_deadline(start, serve, monkeypatch):
    monkeypatch.setattr(live, "PAGE_SECONDS", 0.5)
    began = time.monotonic()
    pages, _ = fetched(serve({"/slow": start, "/a": page("First")}), "/slow", "/a")
    assert [page.outcome for page in pages] == ["failed", "read"]
    assert time.monotonic() - began < 5


def test_content_codings(serve):
    text = b"<h1>Loans and renewals</h1>"
    coded = {
        "GZIP": gzip.compress(text[:9]) + gzip.compress(text[9:]),
        "x-gzip": gzip.compress(text),
        "deflate": zlib.compress(text),
        "Deflate": zlib.compress(text, wbits=-15),
        "deflate, gzip": gzip.compress(zlib.compress(text)),
        "identity": text,
        "br": b"\x1b\x03",
        "gzip": gzip.compress(text)[:-12],
        "gzip,gzip": gzip.compress(gzip.compress(bytes(21 << 20), 1)),
    }
    answers = {f"/{n}": (200, {"Content-Encoding": name}, coded[name]) for n, name in enumerate(coded)}
    pages, _ = fetched(serve(answers), *answers)
    assert [page.body or page.outcome for page in pages] == [text] * 6 + ["failed", "failed", "too large"]


@pytest.mark.parametrize("status", [429, 503, 302])
@pytest.mark.parametrize(
    "value",
    ["120", "Sun, 06 Nov 1994 08:02:00 GMT", "Sunday, 06-Nov-94 08:02:00 GMT", "Sun Nov  6 08:02:00 1994"],
)
def test_each_form_of_retry_after(value, status, serve):
    headers = {"Retry-After": value, "Date": "Sun, 06 Nov 1994 08:00:00 GMT", "Location": "/b"}
    site = serve({"/a": (status, headers, b"")})
    assert "a pause of 120 seconds" in fetched(site, "/a", "/b")[1][0]
    assert asked(site) == ["/robots.txt", "/a"]


def test_robots_txt_is_applied_to_the_address_as_it_is_served(serve, mine):
    rules = b"User-agent: *\nDisallow: /private/\nDisallow: /staff/\nDisallow: /linked/\nDisallow: /blog/\n"
    site = serve(
        {
            "/robots.txt": (200, {}, rules),
            "/blog": page('Blog <a href="/linked/">x</a>'),
            "/v1.2/": page("Old"),
        }
        | dict.fromkeys(("/private", "/staff", "/linked"), page("Secret"))
    )
    result = mine(visit_lines([["/private/", "/staff/index.html", "/blog", "/v1.2/"]]), site=site.address)
    assert outcomes(result) == {
        "/private": "forbidden",
        "/staff": "forbidden",
        "/blog": "read",
        "/v1.2": "read",
    }
    assert sorted(asked(site)) == ["/blog", "/robots.txt", "/v1.2/"]


@pytest.mark.parametrize("moved", ["/robots.txt", "/a"])
def test_a_redirect_to_another_origin_is_named_and_not_followed(moved, serve):
    other = serve({})
    (warning,) = fetched(serve({moved: (301, {"Location": f"{other.address}{moved}?key=1"}, b"")}), "/a")[1]
    assert f"to {other.address}," in warning
    assert not other.asked


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_ssl_cert_file_is_trusted(serve, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout - -out -"
    Path("own.pem").write_bytes(subprocess.run(command.split(), capture_output=True, check=True).stdout)
    site = serve({"/a": page("First")}, "own.pem")
    assert "CERTIFICATE_VERIFY_FAILED" in fetched(site, "/a")[1][0]
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    assert fetched(site, "/a")[0][0].outcome == "read"
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    with pytest.raises(footfall.FootfallError, match="SSL_CERT_FILE"):
        fetched(site, "/a")


def test_linked_pages_are_fetched_as_politely_as_viewed_ones(serve, mine):
    hrefs = ["next", "/hidden", "/private/a", "/logout", "/f/9f86d081884c7d659a2f"]
    site = serve(
        {
            "/robots.txt": (200, {}, b"User-agent: *\nDisallow: /private\n"),
            "/moved": (301, {"Location": "/guide/"}, b""),
            "/guide/": page("Guide" + "".join(f'<a href="{href}">x</a>' for href in hrefs)),
            "/guide/next": page('Next <a href="/further">x</a>'),
            "/hidden": page("Hidden", **{"X-Robots-Tag": "noindex, follow"}),
        }
    )
    result = mine(visit_lines([["/moved"]]), site=site.address, fetch_rate=1000)
    assert sorted(rows(result, "select url, noindex from site_pages")) == [
        ("/guide/next", False),
        ("/hidden", True),
        ("/moved", False),
    ]
    assert asked(site) == ["/robots.txt", "/moved", "/guide/", "/guide/next", "/hidden"]
    assert len(mine(visit_lines([["/moved"]]), site=site.address, max_pages=2).sql("from site_pages")) == 2


def test_if_the_site_is_down_logs_are_added_and_the_stored_text_is_used(serve, write):
    site = serve({"/a": page("First")})
    footfall.mine(write(visit_lines([["/a"]])), site=site.address, store="store", report=None)
    site.shutdown()
    site.server_close()
    result = footfall.mine(write(line("/b", 90_000)), site=site.address, store="store", report=None)
    assert outcomes(result) == {"/a": "read", "/b": "not tried"}
    assert f"{site.address} cannot be reached" in result.warnings[0]
