"""The dashboard in Chromium, as its command serves it. Any console error fails a test."""

import queue
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import uvicorn
from helpers import visit_lines
from playwright.sync_api import expect

from footfall.dashboard import run
from footfall.progress import Progress


@pytest.fixture
def show(browser, monkeypatch):
    servers, start = queue.Queue(), uvicorn.Server.run
    monkeypatch.setattr(uvicorn.Server, "run", lambda self, *given: (servers.put(self), start(self, *given)))

    @contextmanager
    def show(store, logs=(), width=1280, **options):
        announced, faults = queue.Queue(), []
        arguments = store, 0, logs, {}, Progress(), announced.put
        (thread := threading.Thread(target=run.run_dashboard, args=arguments, daemon=True)).start()
        address, server = announced.get(timeout=60), servers.get(timeout=10)
        assert address.startswith("http://127.0.0.1:")
        with browser.new_page(viewport={"width": width, "height": 900}, **options) as page:
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", faults.append)
            page.clock.install()
            page.goto(address)
            yield page
        server.should_exit = True
        thread.join()
        assert faults == []

    return show


def test_filtering_comparing_a_story_and_a_funnel(show, demo):
    def expect_visits(**selection):
        expect(page.locator("#visits b")).to_have_text(f"{demo.stats(**selection)['visits'][0].as_py():,}")

    with show(demo.store) as page:
        page.locator("#device").get_by_role("link", name="Phone").click()
        page.get_by_role("link", name="10 Mar 2026:").focus()
        page.keyboard.press("Enter")
        expect_visits(where="device=mobile", since="2026-03-10", until="2026-03-10")
        page.go_back()
        expect_visits(where="device=mobile")

        page.get_by_label("From", exact=True).fill("2026-03-09")
        page.get_by_role("button", name="Show").click()
        page.get_by_role("link", name="Compare with").click()
        expect(page.locator("#dates")).to_have_text(
            "9 Mar 2026 to 15 Mar 2026, against 2 Mar 2026 to 8 Mar 2026"
        )
        page.get_by_role("link", name="Remove the filter: device is Phone").click()
        page.get_by_text("+ Filter").click()
        page.get_by_label("Value").fill("/library/*")
        page.keyboard.press("Enter")
        expect_visits(where="page=/library/*", since="2026-03-09")
        assert page.url.endswith("/?since=2026-03-09&until=2026-03-15&where=page=/library/*&compare=1")

        page.get_by_role("link", name="The story of /library", exact=True).click()
        expect(page.locator("#went-next")).to_contain_text("/library/archives")
        page.get_by_role("link", name="Start a funnel here").click()
        page.get_by_label("Step 2").fill("/library/archives/*")
        page.get_by_label("Split by").select_option("device")
        page.get_by_role("button", name="Count").click()
        steps = demo.funnel(["/library", "/library/archives/*"], since="2026-03-09")
        expect(page.locator("#steps b")).to_have_text([str(count) for count in steps["visits"].to_pylist()])
        expect(page.locator("#split")).to_contain_text("Phone")


def test_watched_lines_show_by_themselves_on_a_dark_phone(show, monkeypatch):
    monkeypatch.setattr(run, "WATCH_SECONDS", 0.1)
    monkeypatch.setattr(run, "CHECK_SECONDS", 0.1)
    lines, log = visit_lines(7 * [["/", "/" + 30 * "long"]]), Path("access.log")
    log.write_text("".join(lines[:8]))
    with show("store", [str(log)], 360, color_scheme="dark") as page:
        expect(page.locator("#visits b")).to_have_text("4")
        log.rename("access.log.1")
        log.write_text("".join(lines[8:]))
        for _ in range(200):
            page.clock.run_for(5000)
            page.wait_for_timeout(100)
            if page.locator("#visits b").inner_text() != "4":
                break
        expect(page.locator("#visits b")).to_have_text("7")
        expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 26)")
        for name in ("Tables", "Funnel", "Overview"):
            page.get_by_role("link", name=name, exact=True).click()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
