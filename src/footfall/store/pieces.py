"""The files that hold requests during a run: the stretches', and drafts of what came or changed since."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from footfall.columns import Ints, numbers
from footfall.store.data import Data

_LINE_BITS = 40


@dataclass(frozen=True)
class Piece:
    """Rows count only if the manifest lists their log."""

    file: str
    earliest: int
    latest: int
    rows: int


def write_piece(data: Data, requests: pa.Table) -> list[Piece]:
    """One piece, or none if there are no requests."""
    if not len(times := numbers(requests["time"])):
        return []
    return [Piece(data.draft(requests), int(times.min()), int(times.max()), len(times))]


def during(pieces: Iterable[Piece], first: float, last: float) -> list[Piece]:
    return [it for it in pieces if it.earliest <= last and it.latest >= first]


def line_keys(logs: Ints, lines: Ints | int) -> Ints:
    """One number for each line of each log, in the order of both."""
    keys: Ints = logs.astype("int64") << _LINE_BITS | lines
    return keys
