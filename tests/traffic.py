"""Seeded visits to a small site, as requests that can be logged in many ways."""

import random
import re

from helpers import FIREFOX, address, line

AGENTS = [f"{FIREFOX}.{n}" for n in range(5)]


def visits(host="example.org", count=30, seed=0, start=0):
    """The arguments of `line` for each request. A visit has three pages, a style sheet and a broken image."""
    draw, section, found = random.Random(f"{host}{seed}"), host.removeprefix("www.").split(".")[0], []
    pages = ["/", "/about", *(f"/{section}/{n}" for n in range(6))]
    for _ in range(count):
        who = {"client": address(draw.randrange(1, 1 << 22)), "agent": draw.choice(AGENTS)}
        second, came = start + draw.randrange(40_000), "https://www.google.com/"
        for step, page in enumerate(draw.sample(pages, 3)):
            found.append({"target": page, "second": second, "referrer": came, **who})
            came = f"https://{host}{page}"
            for file, status in () if step else (("/site.css", 200), ("/gone.png", 404)):
                found.append({"target": file, "second": second, "referrer": came, "status": status, **who})
            second += draw.randrange(20, 200)
    return sorted(found, key=lambda request: request["second"])


def pages_of(requests):
    return [request for request in requests if "status" not in request]


def combined(requests, lag=0, **changes):
    return [line(**request | {"second": request["second"] - lag} | changes) for request in requests]


def common(requests, **changes):
    return [re.sub(r' "[^"]*" "[^"]*"$', "", text) for text in combined(requests, **changes)]
