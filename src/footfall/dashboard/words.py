"""The dashboard's panels and figures, and what it calls things."""

from dataclasses import dataclass
from typing import Any

from footfall.queries.dimensions import RARE
from footfall.store.conditions import DECLARED, NONE, PAGE_COLUMNS

PAGE_NAMES = ("page", *PAGE_COLUMNS)
PANELS = (  # the tabs of each
    PAGE_NAMES,
    ("profile",),
    ("source",),
    ("channel",),
    ("topic",),
    ("goal",),
    ("device", "browser", "os", "is_returning"),
    ("campaign",),
    ("country", "network_owner"),
    ("search",),
    ("host",),
)
_TITLES = {
    "host": "Sites",
    "is_returning": "Returning",
    "network_owner": "Networks",
    "search": "Searches",
}
_DEFINITIONS = {
    "page": "Visits that saw the page.",
    "profile": "Kinds of visit, found from the pages that they see.",
    "channel": "How the visit began.",
    "source": "The referring site, or the tag utm_source.",
    "topic": "Visits that saw a page on the topic.",
    "goal": "Visits that reached the goal.",
    "search": "What three people or more searched the site for.",
}
_WITHOUT = {"profile": "In no profile", "source": "Direct or unknown", "campaign": "No campaign"}


@dataclass(frozen=True)
class Figure:
    title: str
    definition: str
    format: str  # the name of the report's filter that writes it
    is_more_better: bool = True


FIGURES = {
    "visits": Figure("Visits", "by people, not robots", "number"),
    "visitors": Figure("Visitors", "each an address with a browser", "number"),
    "page_views": Figure("Page views", "pages and documents sent", "number"),
    "bounce_rate": Figure("Bounce rate", "visits of one page", "percent", is_more_better=False),
    "duration": Figure("Duration", "mean, first to last page", "duration"),
    "goal_rate": Figure("Goal rate", "visits that reached a goal", "percent"),
}


def heading(name: str) -> str:
    declared = DECLARED[name].title if name in DECLARED else None
    return _TITLES.get(name) or declared or f"{name.replace('_', ' ').capitalize()}s"


def definition(name: str) -> str:
    return _DEFINITIONS.get(name) or DECLARED[name].definition


def label(name: str, value: Any) -> str:
    """A value as the report words it."""
    if value is None:
        return _WITHOUT.get(name, "Unknown")
    if name == "is_returning" and str(value).lower() in ("true", "false"):
        return "Returning" if str(value).lower() == "true" else "New"
    return DECLARED[name].labels.get(value, str(value)) if name in DECLARED else str(value)


def condition(name: str, value: Any) -> str | None:
    """What `--where` takes to select a row's visits, if anything does."""
    if value == RARE:
        return None
    return f"{name}={NONE if value is None else str(value).lower() if isinstance(value, bool) else value}"


def filter_parts(written: str) -> tuple[str, str, str]:
    """A condition in words: its name, its test and its value."""
    name, _, value = (part.strip() for part in written.partition("="))
    test, name = "is not" if name.endswith("!") else "is", name.removesuffix("!").strip()
    shown = "none" if value in ("", NONE) else label(name, value)
    return "visitor" if name == "is_returning" else name.replace("_", " "), test, shown
