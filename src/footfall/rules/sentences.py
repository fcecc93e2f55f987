"""Say each rule in a plain sentence, with its base rate."""

from collections.abc import Sequence

from footfall.rules.pruning import Rule
from footfall.store.attributes import STORED_ATTRIBUTES
from footfall.terminal import percent

_DECLARED = {attribute.name: attribute for attribute in STORED_ATTRIBUTES}
# What visits do that have an attribute's value, where its declaration does not say.
_CLAIMS = {
    "source": "arrive from {}",
    "campaign": "arrive by the campaign “{}”",
    "is_returning=true": "are by returning visitors",
    "is_returning=false": "are by new visitors",
    "profile": "are in the profile “{}”",
    "host": "begin on {}",
    "entry_page": "begin at {}",
    "exit_page": "end at {} after other pages",
    "bounce=yes": "leave after one page",
    "bounce=no": "go past the first page",
}
# The phrases of a request's own attributes, in an antecedent and in a consequent.
_PHRASES = {
    "time": ("in the {}", "come in the {}"),
    "days": ("on {}s", "come on {}s"),
    "weekday": ("on {}s", "come on {}s"),
    "path": ("for {}", "are for {}"),
    "folder": ("for {}", "are for {}"),
    "topic_group": ("for pages about “{}”", "are for pages about “{}”"),
    "topic": ("for pages about “{}”", "are for pages about “{}”"),
    "error": ("that fail", "fail"),
}
_ORDER = {"path": -1, "folder": -1, "error": 1}  # in the sentence


def _claim(attribute: str, value: str) -> str:
    claim = _CLAIMS.get(f"{attribute}={value}") or _CLAIMS.get(attribute)
    return claim.format(value) if claim else _DECLARED[attribute].words(value).claim


def _given(rule: Rule, items: Sequence[tuple[str, str]], within: str) -> str:
    """The antecedent in words. What a visit does comes after `within`."""
    ordered = sorted((items[item] for item in rule.antecedent), key=lambda item: _ORDER.get(item[0], 0))
    claims = " and ".join(_claim(*item) for item in ordered if item[0] not in _PHRASES)
    phrases = (
        _PHRASES[name][0].format(value) if name in _PHRASES else within + claims for name, value in ordered
    )
    return " ".join(dict.fromkeys(phrases))


def outcome_sentence(rule: Rule, items: Sequence[tuple[str, str]], claim: str, before: str | None) -> str:
    given, everyone = _given(rule, items, "that "), "all visits"
    if before:
        given += f" {'and' if 'that ' in given else 'that'} reach {before}"
        everyone = "all that reach it"
    return (
        f"Of the visits {given}, {percent(rule.confidence)} {claim}, "
        f"against {percent(rule.base_rate)} of {everyone}."
    )


def attribute_sentence(rule: Rule, items: Sequence[tuple[str, str]], counts_visits: bool) -> str:
    unit, within = ("visits", "that ") if counts_visits else ("requests", "in visits that ")
    attribute, value = items[rule.consequent]
    if attribute in _PHRASES:
        outcome = _PHRASES[attribute][1].format(value)
    else:
        outcome = ("" if counts_visits else f"are {within}") + _claim(attribute, value)
    return (
        f"Of the {unit} {_given(rule, items, within)}, {percent(rule.confidence)} {outcome}, "
        f"against {percent(rule.base_rate)} of all {unit}."
    )


def page_sentence(rule: Rule, items: Sequence[tuple[str, str]], is_ordered: bool) -> str:
    link, verb = (" and then ", "go on to") if is_ordered else (" and ", "also see")
    given = link.join(items[item][1] for item in rule.antecedent)
    expected = f" The links on the way would give {percent(rule.by_links)}." if rule.by_links else ""
    return (
        f"Of the visits that see {given}, {percent(rule.confidence)} {verb} {items[rule.consequent][1]}, "
        f"which {percent(rule.base_rate)} of all visits see.{expected}"
    )
