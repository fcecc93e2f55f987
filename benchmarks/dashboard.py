"""How long the dashboard takes to answer a click."""

import statistics
import subprocess
import sys
import time

import httpx
from selectolax.lexbor import LexborHTMLParser

import footfall
from benchmarks.measure import write_log
from footfall.demo.site import make_site
from footfall.demo.visits import make_visits

VISITS = 400_000  # unless --visits is given
_DAYS, _MEMORY = 28, "12GiB"  # room for ten million visits and their views
# Each click is on a link of the first page, or of the page that the click before it opened.
_CLICKS = {
    "a page": ["#page tbody a"],
    "the largest profile": ["#profile tbody a"],
    "the largest device or kind of visitor": ["#device tbody a"],
    "then a bar": ["#device tbody a", ".bars a:nth-child(2)"],
    "then compare": ["#device tbody a", ".chip.end"],
    "a bar": [".bars a:nth-child(3)"],
    "the latest 7 days": ["[aria-label=Periods] a:nth-child(3)"],
    "compare": [".chip.end"],
    "a page's story": ["#page tbody tr:nth-child(2) a.story"],
    "all figures by page": ["#page .note a"],
}


def clicks(folder, options):
    """No click is repeated, since the dashboard remembers its answers. Times are of whole HTTP requests."""
    visits = options.visits or VISITS
    logs = {f"generated, {visits:,} visits": _generated(folder, visits)}
    if options.logs:
        logs["news-clicks-2017"] = [options.logs / "news-clicks-2017.log.gz"]
    for number, (name, files) in enumerate(logs.items()):
        store = footfall.mine(files, store=folder / f"store-{number}", report=None, rules="none").store
        command = [sys.executable, "-m", "footfall", "dashboard", "--store", store, "--port", "0"]
        began = time.perf_counter()
        with subprocess.Popen(
            [*command, "--memory-limit", _MEMORY], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                address = server.stdout.readline().split()[1]
                yield {"log": name, "click": "(starting)", "time": f"{time.perf_counter() - began:.1f} s"}
                with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                    times = dict(_click(client))
            finally:
                server.terminate()
        for click, seconds in (times | {"median": statistics.median(times.values())}).items():
            yield {"log": name, "click": click, "time": f"{1000 * seconds:,.0f} ms"}


def _generated(folder, visits):
    site = make_site(24, 100)
    for day in range(_DAYS):
        path, made = folder / f"{day:02}.log", make_visits(site, visits // _DAYS, 12, seed=day)
        write_log(path, site, made, days=1, seed=day, first_day=day)
    return sorted(folder.glob("*.log"))


def _click(client):
    first = client.get("/").text
    for name, selectors in _CLICKS.items():
        page = first
        for selector in selectors:
            if not (link := LexborHTMLParser(page).css_first(selector)):
                break
            began = time.perf_counter()
            page = client.get(link.attributes["href"]).raise_for_status().text
        else:
            yield name, time.perf_counter() - began
    pages = [link.text() for link in LexborHTMLParser(first).css("#page tbody code")[:3]]
    began = time.perf_counter()
    client.get("/funnel", params={"step": pages}).raise_for_status()
    yield "a funnel of three pages", time.perf_counter() - began
