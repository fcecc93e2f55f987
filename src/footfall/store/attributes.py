"""The attributes of a visit, declared once.

The `sessions` table, the rules, the descriptions of profiles, the report and exports all loop over these
declarations. To add an attribute, declare it here and compute it in `footfall.visits.attributes`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Value:
    """How one value of an attribute is put into words. `{}` stands for the value."""

    label: str  # in a list
    claim: str  # completes "40% of the visits ..."


@dataclass(frozen=True)
class Attribute:
    name: str  # the column in `sessions`
    definition: str
    sql: str | None = None  # derives it from other stored columns; without this it has a column of its own
    type: str = "text"
    title: str | None = None  # if given, the report ranks its values, and describes profiles by it
    values: Mapping[str, Value] = field(default_factory=dict)
    other_value: Value | None = None  # for any value that is not listed
    is_free_text: bool = False  # a stranger chose its values, so exports mask them

    @property
    def labels(self) -> dict[str, str]:
        return {value: words.label for value, words in self.values.items()}

    def words(self, value: str) -> Value:
        found = self.values.get(value) or self.other_value or Value("{}", f"have the {self.name} {{}}")
        return Value(found.label.format(value), found.claim.format(value))


def _arriving(label: str, origin: str) -> Value:
    return Value(label, f"arrive {origin}")


def _device(label: str) -> Value:
    return Value(label, f"use a {label.lower()}")


_USING = Value("{}", "use {}")
ATTRIBUTES = (
    Attribute(
        "network",
        "The first two octets of the address, the first 32 bits of IPv6, or a host name's domain.",
        other_value=Value("{}", "come from the network {}"),
    ),
    Attribute("host", "The site of the first page, without www.", sql="entry.site"),
    Attribute("entry_page", "The first page.", sql="entry.url"),
    Attribute("exit_page", "The last page.", sql="exit.url"),
    Attribute(
        "duration",
        "Seconds from the first page view to the last.",
        sql="(epoch_us(ended) - epoch_us(started)) / 1e6",
        type="double",
    ),
    Attribute(
        "channel",
        "How the visit began, by its campaign tags or else its referrer. Typed addresses, bookmarks, "
        "many apps and pages of the site itself count as direct.",
        title="Channels",
        values={
            "search": _arriving("Search engines", "from a search"),
            "social": _arriving("Social media", "from social media"),
            "mail": _arriving("Mail", "from a mail"),
            "assistant": _arriving("AI assistants", "from an AI assistant"),
            "paid": _arriving("Paid advertising", "from an advertisement"),
            "link": _arriving("Other sites", "from another site"),
            "direct": _arriving("Direct", "directly"),
        },
    ),
    Attribute("source", "The tag utm_source, or else the referring site.", is_free_text=True),
    Attribute("campaign", "The tag utm_campaign.", is_free_text=True),
    Attribute(
        "device",
        "What the browser says it runs on.",
        title="Devices",
        values={"desktop": _device("Computer"), "mobile": _device("Phone"), "tablet": _device("Tablet")},
    ),
    Attribute(
        "browser",
        "The browser's own name for itself.",
        title="Browsers",
        other_value=_USING,
        is_free_text=True,
    ),
    Attribute(
        "os",
        "The operating system that the browser names.",
        title="Systems",
        other_value=_USING,
        is_free_text=True,
    ),
    Attribute(
        "country",
        "The address's country, as the log gives it or else a --geoip database.",
        title="Countries",
        other_value=Value("{}", "come from the country {}"),
    ),
    Attribute(
        "network_owner",
        "Who runs the address's network, by a --geoip database.",
        title="Networks",
        other_value=Value("{}", "come from the network of {}"),
    ),
    Attribute("is_returning", "Whether the visitor has an earlier visit in the store.", type="boolean"),
)
STORED_ATTRIBUTES = tuple(attribute for attribute in ATTRIBUTES if attribute.sql is None)
