"""Formats whose lines follow a layout, written as nginx writes a log_format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Mask
from footfall.logs.formats.base import Format
from footfall.logs.formats.names import (
    Fields,
    detail_meaning,
    detail_meanings,
    meaning,
    meanings,
    merge_aliases,
)
from footfall.logs.parsing.scanner import SKIPPED, VARIABLE, Scanner, Step, Template


@dataclass(frozen=True, kw_only=True)
class TextFormat(Format):
    """A format whose fields stand in a fixed order, between literal delimiters."""

    layout: str
    optional: Sequence[str] = ()  # layouts that may follow, in this order
    suffixes: Sequence[str] = ()  # rare layouts that may follow those; each is tried only if its text occurs
    padded: bool = False  # runs of spaces count as one
    escapes: str = "backslash"

    def extract(self, lines: pa.Array) -> tuple[Fields, Mask]:
        scanner = Scanner(pc.replace_substring_regex(lines, "  +", " ") if self.padded else lines)
        texts: list[tuple[str, pa.Array]] = []
        for index, layout in enumerate((self.layout, *self.optional)):
            texts += scanner.match(_compile(layout), optional=index > 0)
        if not scanner.matched.any():
            return {}, scanner.matched
        unread = scanner.unread_text() if self.suffixes else b""
        for template in map(_compile, self.suffixes):
            if template.prefix in unread and all(step.delimiter in unread for step in template.steps):
                texts += scanner.match(template, optional=True)
        return self._apply_splits(named_fields(texts), scanner.matched)


def named_fields(variables: Sequence[tuple[str, pa.Array]]) -> Fields:
    """The fields that variables hold. One that is repeated holds a value with spaces, such as a time."""
    texts: dict[str, pa.Array] = {}
    for name, text in variables:
        texts[name] = pc.binary_join_element_wise(texts[name], text, " ") if name in texts else text
    return merge_aliases(meanings(texts) | detail_meanings(texts), texts)


@cache
def _compile(layout: str) -> Template:
    """Turn a layout into the scanner's steps."""
    prefix, *rest = VARIABLE.split(layout)
    names, delimiters = rest[0::2], rest[1::2]
    steps = []
    for index, (name, delimiter) in enumerate(zip(names, delimiters, strict=True)):
        field, later = meaning(name) or detail_meaning(name), names[index + 1 :]
        followed_by = b""
        if '"' in delimiter:  # what follows tells the closing quote from one that was not escaped
            if not later and delimiter == '"':
                followed_by = b" \t\n"
            elif later and meaning(later[0]) == "status":
                followed_by = b"-0123456789"
        elif not delimiter and field == "agent":
            followed_by = b"\n"  # no space comes before a line end, so it takes the rest of the line
        is_unquoted = delimiter in ("", " ")
        is_list = is_unquoted and (field in ("forwarded", "client") or name.startswith("upstream"))
        # `text/html; charset=utf-8` is one value. Stores hash the other fields, so none of them may move.
        has_charset = is_unquoted and field == "content_type" and not any(map(meaning, later))
        not_followed_by = b"charset=" if has_charset else b""
        steps.append(
            Step(name if field else SKIPPED, delimiter.encode(), followed_by, not_followed_by, is_list)
        )
    return Template(prefix.encode(), tuple(steps))
