"""Detect the formats of a block of lines, and parse each line with the first that fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask
from footfall.logs.formats.base import Format
from footfall.logs.formats.catalogue import WRAPPERS
from footfall.logs.formats.custom import CustomFormat
from footfall.logs.formats.objects import CADDY_ERROR, JsonFormat
from footfall.logs.formats.tables import TableFormat
from footfall.logs.formats.wrappers import Wrapper
from footfall.logs.parsing.fields import SCHEMA, Dialect, Requests, to_requests
from footfall.logs.parsing.times import MONTHS
from footfall.settings import Settings

CUT = "the line is cut short"
ERROR_LOG = "it belongs to an error log"
_SAMPLE_LINES = 128  # a format is tried on so many before it is given the whole block
# Where they lie, from 0 to 1. Steps of the golden ratio cover a block evenly, and have no period.
_SAMPLE_POSITIONS = np.append(np.arange(_SAMPLE_LINES - 1) * (5**0.5 - 1) / 2 % 1, 1)
_WRAPPER_DEPTH = 3  # enough for colours inside Docker's JSON inside syslog
_PASSES = 4  # a format too rare to show in one sample shows in the sample of what is left
_ERROR_LOG = (
    r"^\d{4}/\d\d/\d\d [\d:]{8} \[[a-z]+\] |^\[(\w{3} \w{3} [ \d]\d|\d\d-\w{3}-\d{4}) [\d:]{8}"
    rf"|^\d{{4}}-\d\d-\d\d [\d:.]+ \[(ERROR|WARN|NOTICE|INFO)\] |{CADDY_ERROR}"
)
_NAMED_MONTH = r"\[\d\d/[^/\d]+/\d{4}:"
_UP_TO_TIME = r'^[^"]*\S - \S* \[\d\d/\w{3}/\d{4}:[^\]]*'  # in the Common Log Format
# The reasons for lines that no format could split, by their look.
_LOOKS = {
    CUT: _UP_TO_TIME + r'(\] ?("[^"]*("\s*)?)?)?\n?$|^\{".*[^}\s]\s*$',
    "its status cannot be read": _UP_TO_TIME + r'\] "[^"]*" [^\d\s]',
    "its client cannot be read": _UP_TO_TIME + r'\] "[^"]*" \d{3}\b',
    "it is no JSON with a client, a time and a URL": r"^\{",
}
# Lines of no request that are no fault: blank ones, comments, empty rows and journalctl's notes.
_HARMLESS = r'^[\s\x{feff}]*(#|[\s,;|"\x1a]*$)|^-- .* --\s*$'


@dataclass
class Parsed:
    """The requests found so far in a block of lines."""

    starts: Ints = field(default_factory=lambda: np.zeros(1, np.int64))  # the first line of each file
    requests: list[pa.Table] = field(default_factory=list)
    formats: dict[str, list[Ints]] = field(default_factory=dict)  # the lines that each one read
    zoneless: list[Ints] = field(default_factory=list)  # the lines whose time states no zone

    def add(self, format: Format, found: Requests, numbers: Ints) -> None:
        """Keep the requests that a format found in the lines of these numbers."""
        is_kept = found.valid
        if found.ids is not None:
            is_kept = is_kept & ~_are_repeats(found, found.ids, self.starts.searchsorted(numbers, "right"))
        table = found.table.add_column(0, "line", pa.array(numbers))
        self.requests.append(table if is_kept.all() else table.filter(is_kept))
        self.formats.setdefault(format.name, []).append(numbers[is_kept])
        if not format.utc:
            self.zoneless.append(numbers[found.zoneless])

    def table(self) -> pa.Table:
        """The requests in line order."""
        if not self.requests:
            return SCHEMA.insert(0, pa.field("line", pa.int64())).empty_table()
        table = pa.concat_tables(self.requests)
        return table.combine_chunks().sort_by("line") if self.requests[1:] else table


@dataclass(frozen=True)
class Parser:
    """A parser that tries the given formats in order, inside any of the catalogue's wrappers."""

    formats: Sequence[Format]
    settings: Settings

    def parse(self, lines: pa.Array, numbers: Ints, declared: TableFormat | None, parsed: Parsed) -> Ints:
        """Parse lines into requests. Returns the numbers of the lines that no format could read.

        `declared` is the format that a header in the file gives. It is tried first.
        """
        if declared:
            unread = Parser([declared], self.settings)._read(lines, numbers, parsed, 0)
            lines, numbers = lines.filter(unread), numbers[unread]
        for _ in range(_PASSES):
            unread = self._read(lines, numbers, parsed, _WRAPPER_DEPTH)
            if unread.all() or not unread.any():
                return numbers[unread]
            lines, numbers = lines.filter(unread), numbers[unread]
        return numbers

    def _read(self, lines: pa.Array, numbers: Ints, parsed: Parsed, depth: int) -> Mask:
        """Try each wrapper, then each format, on the lines not yet read. Returns those still unread.

        Wrappers come first, or a format could take a wrapper's words for fields of its own.
        """
        unread = np.ones(len(lines), bool)

        def unwrap(wrapper: Wrapper, rows: Ints, candidates: pa.Array, into: Parsed) -> Ints:
            inner = wrapper.unwrap(candidates)
            is_read = ~self._read(inner.lines, numbers[rows[inner.rows]], into, depth - 1)
            return rows[inner.outer_rows(is_read)]

        for wrapper in WRAPPERS if depth and len(lines) else ():
            rows, candidates = _select(lines, unread)
            if len(rows) <= _SAMPLE_LINES or len(unwrap(wrapper, rows, _sample(candidates), Parsed())):
                unread[unwrap(wrapper, rows, candidates, parsed)] = False
        for format in self.formats:
            if not unread.any():
                break
            rows, candidates = _select(lines, unread)
            if (
                len(rows) > _SAMPLE_LINES
                and self.formats[1:]
                and not self._apply(format, _sample(candidates))
            ):
                continue
            if found := self._apply(format, candidates):
                parsed.add(format, found, numbers[rows])
                unread[rows[found.valid | found.internal]] = False
        return unread

    def _apply(self, format: Format, lines: pa.Array) -> Requests | None:
        fields, matched = format.extract(lines)
        if not matched.any():
            return None
        found = to_requests(fields, matched, self._dialect(format))
        return found if found.valid.any() or found.internal.any() else None

    def _dialect(self, format: Format) -> Dialect:
        zone = "UTC" if format.utc else self.settings.timezone or "UTC"
        return Dialect(
            format.escapes, self.settings.time_format or format.time_format, zone, format.logs_referrer
        )

    def reasons(self, lines: pa.Array, declared: TableFormat | None) -> pa.Array:
        """The reason for rejecting each line. NULL for a blank line, a comment or a header."""
        if not len(lines):
            return columns.from_codes(np.zeros(0, int), [])
        harmless = columns.matches(lines, _HARMLESS)
        if declared:
            harmless |= columns.mask(pc.equal(pc.utf8_trim(lines, "\ufeff\n"), declared.header))
        faults = [(ERROR_LOG, columns.matches(lines, _ERROR_LOG)), *self._faults(lines, declared)]
        reasons, masks = zip(*faults, strict=True)
        codes = np.select(masks, list(range(len(masks))), len(masks))
        last = "it fits no known format"
        if declared or self.settings.log_format:
            last = "it has too few fields" if declared else "it does not fit --log-format"
        return columns.encode(pa.array([*reasons, last]).take(pa.array(codes, mask=harmless)))

    def _faults(self, lines: pa.Array, declared: TableFormat | None) -> Iterator[tuple[str, Mask]]:
        """Reasons, each with the lines that it holds for, and the surest first.

        A format is asked only if it is unlikely to split a line by chance, as one of bare words does.
        """
        is_english = columns.matches(lines, rf"(?i)\[\d\d/({'|'.join(MONTHS)})/")
        yield "the month's name is not English", columns.matches(lines, _NAMED_MONTH) & ~is_english
        for format in [declared] if declared else self.formats:
            if isinstance(format, TableFormat | JsonFormat | CustomFormat) or format.name == "combined":
                fields, matched = format.extract(lines)
                if matched.any():
                    faults = to_requests(fields, matched, self._dialect(format)).faults
                    yield from ((reason, is_so & matched) for reason, is_so in faults.items())
        if not declared and not self.settings.log_format:
            yield from ((reason, columns.matches(lines, look)) for reason, look in _LOOKS.items())


def _are_repeats(found: Requests, ids: pa.DictionaryArray, files: Ints) -> Mask:
    """The lines that tell again of a request in their file. The first that has a status is no repeat."""
    groups, _ = columns.group(files, columns.codes(ids), columns.codes(columns.encode(found.table["path"])))
    order = np.lexsort((columns.mask(found.table["status"].is_null()), ~found.valid, groups))
    is_repeat = columns.codes(ids) >= 0
    is_repeat[order[columns.run_starts(groups[order])]] = False
    return is_repeat


def _select(lines: pa.Array, wanted: Mask) -> tuple[Ints, pa.Array]:
    rows = np.flatnonzero(wanted)
    return rows, lines if len(rows) == len(lines) else lines.take(rows)


def _sample(lines: pa.Array) -> pa.Array:
    """An evenly spread sample of the lines. A fixed stride could miss every other line."""
    if len(lines) <= _SAMPLE_LINES:
        return lines
    return lines.take(np.unique((_SAMPLE_POSITIONS * (len(lines) - 1)).astype(int)))
