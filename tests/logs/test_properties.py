"""The array parsers against plain references, and against damaged input."""

import csv
import io
import random
from datetime import UTC, datetime, timedelta, timezone
from urllib.parse import unquote

import pyarrow as pa
from helpers import line, rows
from hypothesis import given
from hypothesis import strategies as st

from footfall.logs.formats.names import CATALOGUE
from footfall.logs.formats.tables import TableFormat
from footfall.logs.parsing import escapes
from footfall.logs.parsing.scanner import lines_of
from footfall.logs.parsing.times import read_times

TEXT = st.text(st.sampled_from('ab "\\,[]%é日-/'), min_size=2, max_size=12).filter(
    lambda it: it == it.strip()
)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=8))
def test_escaped_fields_come_back_whole(ingest, fields):
    def escaped(text):
        return text.replace("\\", "\\\\").replace('"', '\\"')

    result = ingest(line(referrer=escaped(referrer), agent=escaped(agent)) for referrer, agent in fields)
    assert rows(result, "select referrer, agent from requests order by line") == fields


@given(st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=8))
def test_cells_agree_with_the_csv_module(cells):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(cells)
    table = TableFormat(name="csv", names=("referer", "other", "agent"), delimiter=",")
    fields, shaped = table.extract(lines_of(text.getvalue().encode()))
    assert shaped.all()
    assert fields["referrer"].to_pylist() == [it[0] for it in cells]
    assert fields["agent"].to_pylist() == [it[2] for it in cells]


@given(
    st.lists(
        st.lists(st.sampled_from(["%", "%4", "%41", "%c3%A9", "é", "z", "%25"])).map("".join), max_size=6
    )
)
def test_percent_decoding_agrees_with_urllib(texts):
    texts = [it for it in texts if "%%" not in it]
    assert escapes.percents(pa.array(texts, pa.string())).to_pylist() == [unquote(it) for it in texts]


@given(st.datetimes(datetime(1975, 1, 2), datetime(2190, 1, 1)), st.integers(-12 * 60, 14 * 60))
def test_times_agree_with_datetime(time, offset):
    time = time.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=offset)))
    texts = pa.array([time.strftime("%d/%b/%Y:%H:%M:%S %z"), time.isoformat(), str(int(time.timestamp()))])
    expected = (time - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    assert read_times(texts, None, "UTC").micros.tolist() == [expected] * 3


def damaged(sample, chance):
    data = bytearray(sample.encode())
    for _ in range(chance.randint(0, 4)):
        at = chance.randrange(len(data) + 1)
        piece = chance.choice(
            [
                b"",
                b'"',
                b"\\",
                b" ",
                b"[",
                b"]",
                b"%",
                b"\xff",
                b",",
                b":",
                b"{",
                b"?",
                b"\\x",
                "日".encode(),
                data[:at][-9:],
            ]
        )
        data[at : at + chance.choice([0, 1, 5, 500])] = piece
    return bytes(data) + b"\n"


def test_every_damaged_line_is_accounted_for(mine):
    samples = [it["line"] for entry in CATALOGUE["format"] for it in entry["samples"]]
    for seed in range(4):
        chance = random.Random(seed)
        lines = [damaged(chance.choice(samples), chance) for _ in range(1500)]
        result = mine(b"".join(lines), report="report.html")
        assert sum(result.accounting.values()) == len(lines)
        [(stored, distinct)] = rows(
            result,
            "select count(*), count(distinct line) from (select line from requests union all select line from rejects)",
        )
        assert stored == distinct == len(lines) - result.accounting.get("blank", 0)
