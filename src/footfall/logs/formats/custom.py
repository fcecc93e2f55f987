"""The format that --log-format describes.

The scanner ends each value at the first delimiter. Where a value may hold its own delimiter, or has none,
a regular expression of the variables' shapes reads the lines that need it. That is many times slower.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Mask
from footfall.errors import FootfallError
from footfall.logs.formats.directives import Variable, read_directive
from footfall.logs.formats.names import Fields, meaning, meanings, missing
from footfall.logs.formats.text import TextFormat, named_fields
from footfall.logs.parsing.scanner import SKIPPED
from footfall.logs.parsing.times import spelled_out, time_regex


@dataclass(frozen=True)
class _Shape:
    """What a variable's values look like."""

    regex: str
    holds: str = ""  # the delimiters that may stand within a value, and that the scanner would stop at
    words: int = 1  # of a usual value
    is_fixed: bool = False  # in width, so that it needs no delimiter


_ANY = r"(?:[^\\\n]|\\.)*?"
_WORD = _Shape(r"\S*")
_TEXT = _Shape(r"(?:.*[^,;\n])?", " ,;:/")
_ADDRESS = r"[\w.:%\[\]-]*"
# By the variable's name. Any other is a word.
_SHAPES = {
    "(original_)?status": _Shape(r"\d{3}|-", is_fixed=True),
    "connection_state|pipe": _Shape("[Xp.+-]", is_fixed=True),
    "time_local": _Shape(r"\S+ [+-]\d{4}", ":/", words=2, is_fixed=True),
    "time_iso8601": _Shape(r"[\dT:-]{19}[+-]\d\d:\d\d", ":-", is_fixed=True),
    r"upstream_.*": _Shape(r"[^\s,]*(?:(?:, | : )[^\s,]+)*", ",:"),
    r".*(bytes_sent|_port|request_length|request_time|connection_requests)|msec|duration_.*": _Shape(
        r"[\d.]*|-", "."
    ),
    r".*forwarded_for": _Shape(r"[^\s,]*(?:, ?[^\s,]+)*", ",:"),
    r".*_addr|remote_host": _Shape(_ADDRESS, ":."),
    "host|http_host|server_name": _Shape(r"[^\s/]*", "."),
    "request_method": _Shape("[A-Za-z_-]*"),
    "server_protocol": _Shape(r"(?:HTTP/[\d.]+|-)?", "/"),
    "request": _Shape(rf"[A-Z]+ {_ANY} HTTP/[\d.]+|{_ANY}", " ,;|:", words=3),
    "request_uri|args|query_string|is_args_and_args|http_referer": _Shape(r"\S*", ",;|:"),
    # These are logged decoded, so they may have spaces.
    "(document_)?uri|request_filename": _Shape(rf"/{_ANY}|\S*", " ,;|:"),
    "host_and_target": _Shape(rf"[^\s/]*/{_ANY}|\S*", " ,;|:"),
    "remote_user": _Shape(_ANY, " "),
    r"http_(cookie|accept.*|forwarded)|.*(content_type|cache_control)": _Shape(r"(?:\S*[,;] )*\S*", " ,;"),
    r"http_(user_agent|authorization|via|sec_ch_ua.*)|request_body|.*_dn(_legacy)?|date_(local|gmt)": _TEXT,
}


@dataclass(frozen=True, kw_only=True)
class CustomFormat(TextFormat):
    """A format from a server's configuration. Its `layout` is empty if the scanner cannot follow it."""

    start: str
    variables: Sequence[Variable]
    has_dash: bool  # nginx ends `$uri$is_args$args` with a dash where there is no query

    def extract(self, lines: pa.Array) -> tuple[Fields, Mask]:
        fields, matched = self._split(lines)
        for name in fields.keys() & {"target", "served", "host_and_target"} if self.has_dash else ():
            urls = pc.replace_substring_regex(fields[name].dictionary, "^([^?]+)-$", r"\1")
            fields[name] = columns.recode(fields[name], urls)
        return fields, matched

    def _split(self, lines: pa.Array) -> tuple[Fields, Mask]:
        fields, matched = super().extract(lines) if self.layout else ({}, np.zeros(len(lines), bool))
        if self.layout and not (doubtful := _doubtful(self.variables)):
            return fields, matched
        is_odd = ~matched
        if self.layout:
            is_odd |= ~columns.matches(lines, "".join(self._regexes(doubtful)) + r"\s*$")
        regex = "".join(self._regexes(named=True)) + r"\s*$"
        found = pc.extract_regex(pc.if_else(is_odd, lines, columns.NULL_TEXT), regex)
        if not (is_found := columns.mask(found.is_valid())).any():
            return fields, matched
        names = [variable.name for variable in self.variables if variable.field]
        absent = columns.from_codes(np.full(len(lines), -1), [])
        for name, column in named_fields(list(zip(names, found.flatten(), strict=True))).items():
            fields[name] = columns.choose(is_found, column, fields.get(name, absent))
        return fields, matched | is_found

    def misfit(self, line: str) -> str | None:
        """The first variable that a line does not have, as the user wrote it."""
        _, *regexes = accumulate(self._regexes())
        for variable, regex in zip(self.variables, regexes, strict=True):
            if not columns.matches(pa.array([line]), regex)[0]:
                return variable.written
        return None

    def _regexes(self, plain: Sequence[int] = (), named: bool = False) -> list[str]:
        """The parts of a line's regular expression. The `plain` variables hold no delimiter of theirs."""
        parts = [f"^{re.escape(self.start)}"]
        for at, variable in enumerate(self.variables):
            shape, delimiter = _shape(variable), variable.delimiter
            regex = _ANY if shape in (_WORD, _TEXT) and delimiter.strip(" ") else shape.regex
            if at in plain:
                last = rf"[^{re.escape(delimiter[:1] or ' ')}\n]*"
                regex = r"\S+ " * (_words(variable) - 1) + last
            elif not delimiter and self.variables[at + 1 :] and not shape.is_fixed:
                regex = r"[^\s/]*" if self.variables[at + 1].field == "target" else regex
            group = f"?P<v{at}>" if named and variable.field else "?:"
            parts.append(f"({group}{regex}){re.escape(delimiter)}")
        return parts


def custom_format(pasted: str) -> CustomFormat:
    """The format that --log-format describes, as pasted from a server's configuration."""
    start, written = read_directive(pasted)
    if lacks := missing(meanings(variable.name for variable in written if variable.field)):
        message = f"--log-format has no {' and no '.join(lacks)}, so no visits can be built."
        if unknown := [other.written for other in written if not other.field and _shape(other) is _WORD]:
            message += (
                f" It passes over {', '.join(unknown)}. If one has that, write the usual variable for it."
            )
        raise FootfallError(message)
    variables = _merged(written)
    for variable, following in pairwise(variables):
        _check_separated(variable, following)
    layout = ""
    if all(variable.delimiter for variable in variables[:-1]):
        # A value with spaces in it and after it is read as that many words.
        layout = start + "".join(
            " ".join([f"${{{variable.name if variable.is_kept else SKIPPED}}}"] * _words(variable))
            + variable.delimiter
            for variable in variables
        )
    patterns = [variable.time_pattern for variable in variables if variable.time_pattern and variable.is_kept]
    has_dash = any(
        re.search(r"uri\W+is_args\W+(args|query_string)", url.written) for url in variables if url.field
    )
    return CustomFormat(
        name="custom",
        layout=layout,
        time_format=" ".join(patterns) or None,
        start=start,
        variables=variables,
        has_dash=has_dash and not re.search("escape=(json|none)", pasted),
    )


def _shape(variable: Variable) -> _Shape:
    if variable.time_pattern:
        pattern = spelled_out(variable.time_pattern)
        is_padded = re.search("%[ekl_c]", variable.time_pattern)
        holds = re.sub("%.| ", "", pattern) + (" " if is_padded else "")
        return _Shape(time_regex(pattern), holds, words=pattern.count(" ") + 1)
    return next((shape for names, shape in _SHAPES.items() if re.fullmatch(names, variable.name)), _WORD)


def _words(variable: Variable) -> int:
    return _shape(variable).words if variable.delimiter[:1] in ("", " ") else 1


def _doubtful(variables: Sequence[Variable]) -> list[int]:
    """The positions of the variables that may hold their own delimiter, and so spoil a field."""
    doubtful = []
    for at, variable in enumerate(variables):
        holds, is_last = _shape(variable).holds, variable is variables[-1]
        if is_last and not variable.delimiter:  # the scanner gives the agent the rest of the line
            is_held = " " in holds and variable.field != "agent"
        else:
            is_held = bool(variable.delimiter) and set(variable.delimiter.rstrip(" ") or " ") <= set(holds)
        # The scanner knows `; charset=` if only details follow.
        spoils = meaning if variable.field == "content_type" else bool
        if is_held and any(later.field and spoils(later.name) for later in variables[at:]):
            doubtful.append(at)
    return doubtful


def _merged(variables: Sequence[Variable]) -> list[Variable]:
    """Make one variable of each run that is one value, such as `$uri$is_args$args` or a time in parts."""
    merged: list[Variable] = []
    for variable in variables:
        if merged and (both := _joined(merged[-1], variable)):
            merged[-1] = replace(both, delimiter=variable.delimiter, written=both.written + variable.written)
        else:
            merged.append(variable)
    return merged


def _joined(first: Variable, second: Variable) -> Variable | None:
    """What two variables in a row are together, if they are one value."""
    if first.time_pattern and second.time_pattern and first.is_kept == second.is_kept:
        pattern = first.time_pattern + first.delimiter + second.time_pattern
        return replace(first, time_pattern=pattern) if first.delimiter in ("", ".", ",", ":", "T") else None
    if first.delimiter:
        return None
    if second.name in ("is_args", "args", "query_string", "is_args_and_args"):
        if first.name == "is_args":
            return replace(second, written=first.written)
        if meaning(first.name) in ("target", "host_and_target"):
            return first
    if (first.field, second.field) == ("host", "target"):
        return replace(first, name="host_and_target")
    if not any(variable.field and meaning(variable.name) for variable in (first, second)):
        return Variable(SKIPPED, first.written)
    return None


def _check_separated(first: Variable, second: Variable) -> None:
    shapes, fields = (_shape(first), _shape(second)), (first.field, second.field)
    if not first.delimiter:
        # Digits cannot be told from those of a status after them.
        is_marked = shapes[0].is_fixed or second.field == "target" or second.name == "connection_state"
        if not is_marked:
            raise FootfallError(f"in --log-format, nothing separates {first.written} from {second.written}.")
    elif first.delimiter == " " and shapes == (_TEXT, _TEXT) and any(fields):
        raise FootfallError(
            f"in --log-format, only a space separates {first.written} from {second.written}, "
            "and both have spaces of their own. Have the server log them in quotes."
        )
