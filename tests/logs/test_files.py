import bz2
import gzip
import io
import lzma
import os
import sys

import pytest
from helpers import column, line, rows
from xopen import xopen

import footfall
from footfall import FootfallError
from footfall.logs import blocks

LINES = [line(f"/café/{n}", 40 * n) for n in range(50)]
CLEAN = "".join(LINES).encode()
EVERYTHING = "select * exclude (file) from requests order by line"
ERROR_LOG = "2026/03/10 10:00:00 [error] 7#7: *1 open() failed\n"


def zstd(data):
    with xopen("packed.zst", "wb", threads=0) as file:
        file.write(data)
    with open("packed.zst", "rb") as file:  # noqa: PTH123
        return file.read()


SAVED = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd,
    "crlf": lambda it: it.replace(b"\n", b"\r\n"),
    "cr": lambda it: it.replace(b"\n", b"\r"),
    "bom": lambda it: b"\xef\xbb\xbf" + it,
    "utf-16": lambda it: it.decode().encode("utf-16"),
    "no last line end": lambda it: it.rstrip(),
    "blank lines after": lambda it: it + b"\n \n",
    "trailing spaces": lambda it: it.replace(b"\n", b"  \n"),
    "NULs first": lambda it: bytes(3 << 20) + it,
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(saved, ingest):
    result = ingest(SAVED[saved](CLEAN))
    assert rows(result, EVERYTHING) == rows(ingest(CLEAN), EVERYTHING)
    assert not result.warnings


def test_the_ending_of_a_name_decides_nothing(write):
    assert footfall.ingest(write(CLEAN, "unpacked.log.gz"), store="store").accounting["page"] == 50


def test_stray_bytes_cost_no_line(ingest):
    result = ingest(line("/cafX", agent="Mozilla/5.0 (X)").encode().replace(b"X", b"\xe9"))
    assert rows(result, "select path, agent from requests") == [("/caf%E9", "Mozilla/5.0 (%E9)")]


@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_and_threads_change_nothing(threads, ingest, monkeypatch):
    header = "#Fields: date time c-ip cs-uri-stem sc-status\n"
    table = [header, *(f"2026-03-10 10:{n:02}:00 198.51.100.7 /é{n} 200\n" for n in range(60)), "junk\n"]
    whole = [rows(ingest(it), EVERYTHING) for it in (LINES, table)]
    monkeypatch.setattr(blocks, "_CHUNK_BYTES", 101)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    results = [ingest(it, threads=threads) for it in (LINES, table)]
    assert [rows(it, EVERYTHING) for it in results] == whole
    assert rows(results[1], "select line, text from rejects") == [(62, "junk")]


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_a_cut_archive_gives_what_it_has_and_warns(pack, ingest):
    lines = [line(f"/{os.urandom(8).hex()}", n) for n in range(4000)]
    packed = pack("".join(lines).encode())
    result = ingest(packed[: len(packed) // 2])
    assert 1800 < column(result, "select count(*) from requests")[0] < 2200
    assert "cut short" in result.warnings[0]


def test_compressed_standard_input(monkeypatch, run):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN))))
    assert "Read 50 lines: 50 page views" in run("mine", "-")[1]


def test_a_folder_gives_its_logs_and_names_the_rest(write, tmp_path):
    write(LINES[:20], "logs/access.log")
    write(gzip.compress("".join(LINES[20:]).encode()), "logs/old/access.log.2.gz")
    write(ERROR_LOG, "logs/error.log")
    write("Ask at the desk.\n", "logs/notes.txt")
    write(b"", "logs/empty.log")
    for names in ["empty.log", "error.log", "notes.txt"], []:  # the second time, the store is among the logs
        result = footfall.ingest("logs", store="logs/store")
        assert result.accounting == {"page": 50, "rejected": 0}
        assert [it[len("skipped logs/") :].split(":")[0] for it in result.warnings] == names
    assert footfall.ingest("logs/*.log", "logs/access.log", store="other").accounting["page"] == 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\nDear diary,\x1b[2J\n", r"notes.txt is no access log.*Line 2:\n  Dear diary,\\x1b\[2J\n"),
        (ERROR_LOG, "error log"),
        ('[\n  {"ip": 1}\n]\n', "jq -c"),
        (b"x" * (3 << 20), "longer than 1 MiB"),
    ],
    ids=["text", "error log", "array", "long line"],
)
def test_a_file_that_is_no_log_is_named_and_adds_nothing(content, message, write):
    footfall.ingest(write(LINES[:5]), store="store")
    with pytest.raises(FootfallError, match=message):
        footfall.ingest(write(content, "notes.txt"), store="store")
    assert footfall.load("store").accounting["page"] == 5


def test_an_archive_past_the_limit_is_refused(ingest, monkeypatch):
    monkeypatch.setattr(blocks, "HARMLESS_BYTES", 1 << 20)
    with pytest.raises(FootfallError, match="1,000 times its size"):
        ingest(bz2.compress(bytes(8 << 20)))


def test_many_rejected_lines_are_never_silent(ingest):
    result = ingest([*LINES[:3], *["junk\n"] * 9])
    assert "9 of the 12 lines" in result.warnings[0]


@pytest.mark.parametrize("name", ["absent.log", "absent/*.log", "https://example.org/access.log"])
def test_a_missing_log_makes_no_store(name, tmp_path):
    with pytest.raises(FootfallError, match=r"absent|address"):
        footfall.ingest(name, store="store")
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("length", [31, 32, 33, 600, 70_000])
def test_a_field_of_any_length_before_a_bracket(length, ingest):
    long = line("/b", 60).replace("- - [", f"- {'u' * length} [")
    assert column(
        ingest([line("/a"), long, "x" * length + "\n", line("/c", 120)]), "select path from requests"
    ) == ["/a", "/b", "/c"]
