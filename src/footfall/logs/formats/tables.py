"""Formats whose columns a header names: W3C, CSV and TSV."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Mask
from footfall.logs.formats.base import Format
from footfall.logs.formats.catalogue import FORMATS
from footfall.logs.formats.names import Fields, detail_meanings, meanings, merge_aliases, missing, normalised
from footfall.logs.formats.objects import JsonFormat, internal_field
from footfall.logs.parsing.scanner import Scanner

_TITLE_LINES = 30  # how far down a table's header may stand, below a spreadsheet's titles
_TITLE_BYTES = 1 << 16  # ample for those lines, and saves copying the whole block
_MAX_HEADER_LENGTH = 10_000  # a longer line is no header, and might pass the csv module's limit
_DIRECTIVE_BYTES = 1000  # how far before #Fields the other directives of its header may stand
_DELIMITER_SAMPLE_LINES = 50  # enough to get past a W3C header
_CACHED_HEADERS = 64  # more kinds of table than one run reads
_FIELDS = re.compile(rb"#Fields:([^\n]*)\n")
_SOFTWARE = re.compile(rb"#Software:[^\n]*")
_IIS = re.compile(r"Internet Information Se|\bIIS\b")
_DATE = re.compile(rb"#(?:Start-)?Date: *(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)")
_TIME = re.compile(rb":\d\d:\d\d|\.\d{3} ")  # which nearly any request has, and no header
# How servers, spreadsheets, R and pandas write a missing value.
_NULLS = ("", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "null", "None")


@dataclass(frozen=True, kw_only=True)
class TableFormat(Format):
    """A delimited format, as a header in the file declares it."""

    names: tuple[str, ...]
    delimiter: str | None  # W3C leaves it open: a tab or a space
    header: str = ""  # the line that is no request, wherever it comes again
    opened: datetime | None = None  # W3C's #Date, for a log whose lines give only the time of day
    software: str = ""  # W3C's #Software, which may tell the unit of time-taken

    def extract(self, lines: pa.Array) -> tuple[Fields, Mask]:
        delimiter = self.delimiter or _w3c_delimiter(lines)
        if self.header.count(delimiter + " ") == len(self.names) - 1:
            lines = pc.replace_substring(lines, delimiter + ' "', delimiter + '"')
        maker, by_field = _maker(self.names), column_meanings(self.names)
        required_count = 1 + max(self.names.index(name) for names in by_field.values() for name in names)
        by_field = detail_meanings(self.names, " ".join([self.software, *self.names])) | by_field
        checked = {key: name for key in maker.only for name in _columns_at([key], self.names)}
        wanted = {
            self.names.index(name): name for names in (*by_field.values(), checked.values()) for name in names
        }
        scanner = Scanner(lines)
        cells = scanner.split(delimiter.encode(), set(wanted), required_count)
        texts = {wanted[index]: _unquoted(column) for index, column in cells.items()}
        if self.opened and "time" in by_field and "date" not in by_field:
            by_field["date"], texts["date"] = ["date"], _dates(self.opened, texts[by_field["time"][0]])
        fields = merge_aliases(by_field, texts)
        for name, column in fields.items():
            if name != "country" or self.name not in ("w3c", "iis", "cloudfront"):  # their NA is Namibia
                fields[name] = columns.recode(column, columns.blank_to_null(column.dictionary, _NULLS))
        is_internal = maker.are_internal({key: texts[name] for key, name in checked.items()}, len(lines))
        return fields | internal_field(is_internal), scanner.matched


@lru_cache(_CACHED_HEADERS)
def _maker(names: tuple[str, ...]) -> JsonFormat:
    """The JSON format whose keys these columns are, as in Cloudflare's CSV. The last has any keys."""
    line = json.dumps(dict.fromkeys([*names, *map(normalised, names)], ""))
    formats = (format for format in FORMATS if isinstance(format, JsonFormat) and not format.rewrites)
    marked = (format for format in formats if re.search(format.mark, line, re.IGNORECASE))
    return next(format for format in marked if missing(format.keys) or not missing(_keyed(format, names)))


def column_meanings(names: tuple[str, ...]) -> dict[str, list[str]]:
    """Group a table's columns by the field that they hold, the most trusted first."""
    return meanings(names) if missing((maker := _maker(names)).keys) else _keyed(maker, names)


def _keyed(maker: JsonFormat, names: Sequence[str]) -> dict[str, list[str]]:
    return {field: found for field, pointers in maker.keys.items() if (found := _columns_at(pointers, names))}


def _columns_at(pointers: Sequence[str], names: Sequence[str]) -> list[str]:
    """The columns that are named as these JSON pointers are."""
    return [name for pointer in pointers for name in names if normalised(name) == normalised(pointer)]


def _w3c_delimiter(lines: pa.Array) -> str:
    return "\t" if columns.matches(lines[:_DELIMITER_SAMPLE_LINES], r"^[^#\s]+\t").any() else " "


def _unquoted(cells: pa.Array) -> pa.Array:
    def unquote(quoted: pa.Array) -> pa.Array:
        inner = pc.binary_slice(quoted.view(pa.binary()), 1, -1).view(pa.string())
        if columns.any_has(inner, '"'):
            inner = pc.replace_substring(inner, '""', '"')
        return pc.utf8_trim_whitespace(inner)

    cells = pc.utf8_trim_whitespace(cells)
    return columns.replace_where(
        cells, columns.mask(pc.and_(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))), unquote
    )


def _dates(opened: datetime, clocks: pa.Array) -> pa.Array:
    """The date of each time of day. One over an hour before the log was opened belongs to the next day."""
    earliest = max(opened - timedelta(hours=1), opened.replace(hour=0, minute=0, second=0))
    is_next_day = columns.mask(pc.less(clocks, f"{earliest:%H:%M:%S}"))
    return pc.if_else(is_next_day, f"{opened + timedelta(days=1):%Y-%m-%d}", f"{opened:%Y-%m-%d}")


def headed_parts(
    block: memoryview, current: TableFormat | None, is_first: bool
) -> Iterator[tuple[memoryview, TableFormat | None, bool]]:
    """Divide a block at each header that changes its columns.

    Yields each part, the format in force there, and whether the part is all titles and header.
    """
    start = 0
    if is_first and (found := _find_header(block)):
        current, start = found
        yield block[:start], current, True
    elif is_first or (current and current.delimiter is None):
        for directive in _FIELDS.finditer(block):
            begins_line = not directive.start() or block[directive.start() - 1] == ord("\n")
            if begins_line and (declared := _w3c_format(directive, current)) != current:
                yield block[start : directive.start()], current, False
                current, start = declared, directive.start()
    yield block[start:], current, False


def _w3c_format(directive: re.Match[bytes], previous: TableFormat | None) -> TableFormat | None:
    """The format that a #Fields directive declares, or None if its columns are too few for sessions."""
    names = tuple(directive[1].decode().split())
    fields, opened = meanings(names), None
    if missing(fields):
        return None
    preceding = directive.string, max(0, directive.start() - _DIRECTIVE_BYTES), directive.start()
    if "date" not in fields:
        with suppress(IndexError, ValueError):
            opened = datetime.fromisoformat(_DATE.findall(*preceding)[-1].decode())
    software = previous.software if previous else ""
    if stated := _SOFTWARE.findall(*preceding):
        software = stated[-1].decode()
    dialect = "cloudfront" if _maker(names).name == "cloudfront" else "w3c"
    return TableFormat(
        name="iis" if _IIS.search(software) else dialect,
        escapes=dialect,
        utc="time-local" not in names,
        logs_referrer="referrer" in fields,
        names=names,
        delimiter=None,
        opened=opened,
        software=software,
    )


def header_rows(text: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each way to read a line as a header: a delimiter, and the cells, which name two fields or more."""
    if len(text) < _MAX_HEADER_LENGTH and not text.startswith(("{", "#Fields")):
        for delimiter in ",;\t|":
            names = tuple(next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), ()))
            if len(names) > 1 and len(column_meanings(names)) > 1:
                yield delimiter, names


def _find_header(block: memoryview) -> tuple[TableFormat, int] | None:
    """The format that a CSV or TSV header near the block's start declares, and the offset after it."""
    end = 0
    for line in bytes(block[:_TITLE_BYTES]).split(b"\n", _TITLE_LINES)[:-1]:
        end += len(line) + 1
        for delimiter, names in () if _TIME.search(line) else header_rows(line.decode()):
            if not missing(fields := column_meanings(names)):
                maker = _maker(names)
                declared = TableFormat(
                    name=maker.name if maker.mark else "tsv" if delimiter == "\t" else "csv",
                    escapes=maker.escapes,
                    utc=maker.utc,
                    logs_referrer="referrer" in fields,
                    names=names,
                    delimiter=delimiter,
                    header=line.decode(),
                )
                return declared, end
    return None
