"""With real programs around footfall: a web server, a browser and a terminal's Ctrl-C."""

import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from helpers import FIREFOX, column, line, paths, rows

import footfall

CHROME = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
)
pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")


def test_the_counts_match_what_a_browser_and_a_crawler_did(nginx, browser, demo_logs, run):
    site, server = nginx(f"root {demo_logs[0].parents[1] / 'site'};")
    log, done = Path("access.log"), []

    def browse(agent, links):
        page = browser.new_page(user_agent=agent)
        page.goto(site)
        seen = ["/"]
        for link in links:
            page.locator(link).first.click()
            page.wait_for_load_state()
            seen.append(page.url.removeprefix(site).rstrip("/"))
        page.goto(f"{site}/gone.html", referer=page.url)
        page.close()
        done.append(" ".join(seen))

    browse(CHROME, ["nav a[href='/library/']", "aside a[href$='.html']", "nav a[href='/sport/']"])
    footfall.ingest(log, store="store")
    with httpx.Client(
        headers={"User-Agent": "Mozilla/5.0 (compatible; Googlebot/2.1)"}, trust_env=False
    ) as crawler:
        for path in ["/robots.txt", "/", "/library/", "/courses/", "/jobs/", "/research/"]:
            crawler.get(site + path).raise_for_status()
    log.rename("access.log.1")  # as logrotate does
    server.send_signal(signal.SIGUSR1)
    while not log.exists():
        time.sleep(0.02)
    browse(FIREFOX, ["nav a[href='/courses/']", "aside a[href$='.html']"])
    server.terminate()
    server.wait()
    rotated = Path("access.log.1").read_bytes()
    Path("access.log.1").unlink()
    Path("access.log.1.gz").write_bytes(gzip.compress(rotated))

    assert run("mine", "access.log*", "--store", "store")[0] == 0
    result = footfall.load("store")
    assert column(result, "select count(*) from requests") == [(rotated + log.read_bytes()).count(b"\n")]
    assert sorted(paths(result)) == sorted(done)
    assert rows(result, "select robot, views from sessions where robot is not null") == [("Googlebot", 5)]
    assert "/gone.html" in Path("footfall-report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_temporary_store(name, write, tmp_path):
    script = f"""
import os, signal, sys
from footfall.cli import console, program
signal.signal(signal.SIGHUP, signal.SIG_DFL)
console.Console.reach = lambda *_: os.kill(os.getpid(), signal.{name})
sys.exit(program())"""
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", script, "mine", write(line())]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}).returncode == 130
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("step", ["Reading logs", "Finding profiles", "Writing the report"])
def test_ctrl_c_leaves_a_whole_store_and_no_litter(demo_logs, tmp_path, step):
    script = f"""
import os, signal, sys
from footfall.cli import console, program
console.Console.step = lambda _, name: name == {step!r} and os.kill(os.getpid(), signal.SIGINT)
sys.exit(program())"""
    before = footfall.ingest(demo_logs[0], store="store").accounting
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", script, "mine", *demo_logs, "--store", "store"]
    stopped = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"TMPDIR": str(scratch)}
    )
    assert (stopped.returncode, stopped.stderr) == (130, "footfall: stopped.\n")
    assert not list(scratch.iterdir())
    after = footfall.load("store")
    assert column(after, "select count(*) from requests") == [sum(after.accounting.values())]
    assert (after.accounting == before) == (step != "Writing the report")


def test_ctrl_c_stops_a_query(demo):
    script = """
import os, signal, sys, threading
from footfall.cli import output, program
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
sys.exit(program())"""
    endless = "select max(hash(it)) from range(10000000000000) numbers(it)"
    command = [sys.executable, "-c", script, "sql", "--store", demo.store, endless]
    stopped = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert (stopped.returncode, stopped.stderr) == (130, "footfall: stopped.\n")
