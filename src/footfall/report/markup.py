"""The Jinja environment with its filters, and the scripts that go into the page."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from isal import igzip
from markupsafe import Markup, escape

from footfall.privacy import LONGEST
from footfall.report import words
from footfall.terminal import counted, percent, printable

ADDRESS_WIDTH = 2 * LONGEST  # no address is longer, even with its unprintable characters spelled out


@dataclass(frozen=True)
class Scripts:
    own: Markup
    library: str  # Plotly, gzipped and in base 64, since it would fill the report's 5 MB as it is
    digests: Markup  # the page may run these two scripts and no other


@cache
def scripts() -> Scripts:
    folder = files(__package__) / "templates"
    own = "\n".join((folder / name).read_text(encoding="utf-8") for name in ("charts.js", "page.js"))
    library = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
    digests = (
        base64.b64encode(hashlib.sha256(script).digest()).decode() for script in (own.encode(), library)
    )
    return Scripts(
        Markup(own),
        base64.b64encode(igzip.compress(library, 1, mtime=0)).decode(),
        Markup(" ".join(f"'sha256-{digest}'" for digest in digests)),
    )


def template(name: str, address_width: int = ADDRESS_WIDTH) -> jinja2.Template:
    return _environment(address_width).get_template(name)


@cache
def _environment(address_width: int) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": percent,
        "counted": counted,
        "times": lambda lift: f"{lift:.1f}×" if lift < 9.95 else f"{lift:,.0f}×",
        "text": _clipped,
        "prose": lambda text: _clipped(text, 500),
        "address": partial(_clipped, width=address_width),
        "size": words.size,
        "duration": words.duration,
        "date": words.date,
        "until": words.period,
        "data": partial(_data, width=address_width),
        "spark": _spark,
    }
    return environment


def _clipped(text: str, width: int = 110) -> str:
    """Printable text, cut to a width and to a size once escaped, which bounds the report's size."""
    text = printable(text, width)
    while len(escape(text).encode()) > 1.5 * width:
        text = text[: len(text) * 3 // 4] + "…"
    return text


def _data(value: Any, width: int) -> Markup:
    """JSON for a chart, fit to stand in a script element."""

    def plain(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: plain(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return list(map(plain, part))
        return _clipped(part, width) if isinstance(part, str) else part

    text = json.dumps(plain(value), ensure_ascii=False, separators=(",", ":"), default=str)
    return Markup(text.replace("<", "\\u003c"))


def _spark(values: Sequence[int]) -> str:
    """A sparkline's points, in a box of 100 by 20. The first and last bars are partial, so they stay out."""
    values = values[1:-1] if len(values) > 5 else values
    step, top = 100 / max(1, len(values) - 1), max([1, *values])
    return " ".join(f"{step * at:.1f},{19 - 18 * value / top:.0f}" for at, value in enumerate(values))
