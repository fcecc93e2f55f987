"""The manual's recipe for an adaptive site, and what a browser's tab then holds."""

import re
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

DOCS = (Path(__file__).parents[1] / "docs" / "recommend.md").read_text(encoding="utf-8")
READER = ["/library/", "/library/loans/overview.html", "/library/journals/overview.html"]
STUDENT = ["/courses/", "/courses/exams/overview.html", "/courses/modules/overview.html"]


def examples(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", DOCS, re.DOTALL))


def every_page(markup, *mounts):
    return Starlette(routes=[*mounts, Route("/{path:path}", lambda _: HTMLResponse(markup))])


def links(tab, mark):
    return tab.eval_on_selector_all(f"[{mark}] a", "links => links.map(it => it.getAttribute('href'))")


def cookies(tab):
    return {cookie["name"]: cookie["value"] for cookie in tab.context.cookies()}


def history(tab):
    stored = tab.evaluate("Object.entries(localStorage).map(([key, value]) => [JSON.parse(value).time, key])")
    return [key.removeprefix("footfall:") for _, key in sorted(stored)]
