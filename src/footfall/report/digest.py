"""The digest: one screen of the report as Markdown, text or JSON, which is fit to mail."""

import json
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from footfall.report import table, words
from footfall.report.workspace import Rows
from footfall.terminal import counted, percent, printable
from footfall.version import __version__

OPENING = rb'(# )?footfall: |\{\s*"footfall": '  # of any digest
_LISTED, _WARNINGS = 4, 2
_WIDTH = 78  # of a line of mail
_LISTS = {"goals": "Goals", "pages": "Top pages", "channels": "Channels", "profiles": "Profiles"}


def digest(content: Mapping[str, Any]) -> dict[str, Any]:
    """The digest's data. A figure that a proxy hides is None, and lists then count views and not visits."""
    site, hidden, calendar = content["site"], content["hidden"], content["calendar"]
    figures = {
        "visits": site["visits"],
        "visitors": site["visitors"],
        "page_views": site["views"],
        "bounce_rate": site["bounces"] / site["visits"] if site["visits"] else None,
    }
    lists = {
        "goals": [row | {"name": row["goal"], "count": row["visits"]} for row in content["results"]["goals"]],
        "pages": content["traffic"]["pages"],
        "channels": content["facets"]["channel"],
        "profiles": [row | {"count": row["visits"]} for row in content["profiles"]],
    }
    unit, total = "visits", site["visits"]
    if hidden["is_most"]:
        figures = dict.fromkeys(figures) | {"page_views": site["views"] + hidden["views"]}
        lists = {name: hidden.get(name, []) for name in lists}
        unit, total = "page_views", hidden["views"]

    def listed(rows: Rows, labels: Mapping[str, str]) -> Rows:
        return [
            {"name": row.get("url") or labels.get(row["name"], row["name"]), unit: row["count"]}
            | {"share": row["count"] / (total or 1)}
            for row in rows[:_LISTED]
        ]

    return {
        "footfall": __version__,
        "site": content["name"],
        "first": calendar.first,
        "last": calendar.last,
        "zone": calendar.zone,
        "where": content["where"],
        **figures,
        "robot_visits": content["robots"]["visits"],
        "previous": None if hidden["is_most"] else content["previous"],
        "findings": list(map(table.record, content["findings"][: table.SHOWN])),
        **{
            name: listed(rows, content["channel_labels"] if name == "channels" else {})
            for name, rows in lists.items()
        },
        "warnings": content["warnings"][:_WARNINGS],
    }


def as_json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, indent=1, default=lambda time: time.isoformat()) + "\n"


def as_markdown(data: Mapping[str, Any]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)

    return _written(
        data, {"title": "# ", "heading": "## ", "item": "- "}, lambda mark, text: mark + escaped(text)
    )


def as_text(data: Mapping[str, Any]) -> str:
    return _written(data, {"item": "- "}, _wrapped)


def _wrapped(mark: str, text: str) -> str:
    """Text after a mark, in lines that fit a mail. An address stays whole."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, mark, " " * len(mark), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(text)


def _written(data: Mapping[str, Any], marks: Mapping[str, str], write: Callable[[str, str], str]) -> str:
    lines = (
        ("" if role in ("title", "item") else "\n") + write(marks.get(role, ""), printable(text))
        for role, text in _blocks(data)
    )
    return "\n".join(lines) + "\n"


def _blocks(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each line's role and text."""
    yield "title", f"footfall: {data['site']}"
    when = f"{words.period(data['first'], data['last'])} ({data['zone']})" if data["first"] else "No request"
    where = f", where {' and '.join(data['where'])}" if data["where"] else ""
    yield "paragraph", f"{when}{where}. {_headline(data)}"
    for warning in data["warnings"]:
        yield "paragraph", f"Warning: {warning}"
    if data["findings"]:
        yield "heading", "What stands out"
        yield from (("item", finding["sentence"]) for finding in data["findings"])
    for name, title in _LISTS.items():
        if data[name]:
            yield "heading", title
        for row in data[name]:
            count = counted(row["visits"], "visit") if "visits" in row else counted(row["page_views"], "view")
            yield "item", f"{row['name']}: {count} ({percent(row['share'])})"


def _headline(data: Mapping[str, Any]) -> str:
    views, robots = counted(data["page_views"], "page view"), counted(data["robot_visits"], "visit")
    if data["visits"] is None:
        return f"Visits by people are unknown, as a proxy hides them. They had {views}. Robots made {robots}."
    text = f"{counted(data['visits'], 'visit')} by {counted(data['visitors'], 'visitor')}, with {views}."
    if data["visits"]:
        text += f" {percent(data['bounce_rate'])} saw one page."
    if before := data["previous"]:
        text += f" The period before, {before['period']}, had {counted(before['visits'], 'visit')}."
    return f"{text} Robots made {robots}."
