"""Real nginx before real Apache, with two sites, gives the counts of what was done."""

import shutil
import socket
import subprocess
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
from helpers import FIREFOX, rows

import footfall

MODULES = Path("/usr/lib/apache2/modules")
SITES = {  # the pages and the visitors of each; some go to both
    "shop.example.org": (["/", "/boots", "/hats"], range(8)),
    "blog.example": (["/spring", "/", "/hats"], range(6, 12)),
}
COMBINED = r"%l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\""
READING = 3.2  # seconds; a quicker click would pass for the page's own fetch


@pytest.fixture
def apache():
    """Start Apache on loopback with these lines, and a folder of pages. Returns its port."""
    program = shutil.which("apache2", path="/usr/sbin")
    if not program:
        pytest.skip("needs Apache as Debian installs it")
    started = []

    def start(lines):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        modules = (
            f"LoadModule {it}_module {MODULES}/mod_{it}.so"
            for it in ("mpm_prefork", "authz_core", "dir", "remoteip")
        )
        settings = [f"Listen 127.0.0.1:{port}", "ServerName localhost", "PidFile pid", "ErrorLog errors"]
        settings += ["User #65534", "Group #65534", f"DocumentRoot {root}", "DirectoryIndex index.html"]
        (root / "apache.conf").write_text("\n".join([*modules, *settings, lines, ""]))
        # Apache signals its whole process group when it stops.
        started.append(
            subprocess.Popen([program, "-X", "-d", root, "-f", "apache.conf"], start_new_session=True)
        )
        while not (root / "pid").exists():  # written once it listens
            assert started[-1].poll() is None
            time.sleep(0.02)
        return port

    with tempfile.TemporaryDirectory() as folder:  # which its user can read, unlike the test's own
        (root := Path(folder)).chmod(0o755)
        for page in {page for pages, _ in SITES.values() for page in pages}:
            (root / (page[1:] or "index.html")).write_text(page)
        yield start
        for process in started:
            process.terminate()
            process.wait()


def test_nginx_before_apache(apache, nginx, tmp_path):
    """Both servers write several logs at once, so that one set of visits tries each way to combine them."""
    (logs := tmp_path / "logs").mkdir()
    hosts = (
        f"""<VirtualHost *>
            ServerName {site}
            CustomLog {logs}/apache-all.log "%{{c}}a {COMBINED}"
            CustomLog {logs}/apache-blind-{n}.log "%{{c}}a {COMBINED}"
            CustomLog {logs}/apache-seeing-{n}.log "%a {COMBINED}"
        </VirtualHost>
        """
        for n, site in enumerate(SITES)
    )
    port = apache("".join(hosts) + "RemoteIPHeader X-Forwarded-For")
    url, _ = nginx(
        f"""access_log {logs}/nginx-all.log; access_log {logs}/nginx-site-$host.log;
        root {tmp_path}; set_real_ip_from 127.0.0.1; real_ip_header X-Visitor;
        location = /site.css {{ return 200 "p {{}}"; }}
        location / {{
            proxy_pass http://127.0.0.1:{port};
            proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr;
        }}"""
    )
    connection = HTTPConnection(url.removeprefix("http://"))

    def get(site, path, referrer, n):
        headers = {"Host": site, "User-Agent": f"{FIREFOX}.{n}", "X-Visitor": f"198.51.{n}.7"}
        connection.request("GET", path, headers=headers | {"Referer": referrer})
        connection.getresponse().read()

    for step in range(2):
        time.sleep(READING * step)
        for site, (pages, visitors) in SITES.items():
            for n in visitors:
                first, page = pages[n % 3], pages[(n + step) % 3]
                get(site, page, f"http://{site}{first}" if step else "https://www.google.com/", n)
                get(site, "/gone.png" if step else "/site.css", f"http://{site}{page}", n)
    lines = 4 * 14, 3 * 14  # of the 14 visits, in nginx's log and in Apache's
    while sum(len(log.read_text().splitlines()) for log in logs.iterdir()) < 2 * lines[0] + 3 * lines[1]:
        time.sleep(0.02)

    for front, back in [("site", "all"), ("all", "blind"), ("site", "blind"), ("site", "seeing")]:
        result = footfall.ingest(f"logs/nginx-{front}*", f"logs/apache-{back}*", store=front + back)
        counts = result.accounting
        counts.pop("duplicate", None)  # a file that lies line for line within another is not even stored
        assert counts == {"page": 28, "asset": 14, "error": 14, "rejected": 0}
        assert rows(result, "select host, views, count(*) from sessions group by all order by all") == [
            ("blog.example", 2, 6),
            ("shop.example.org", 2, 8),
        ]
