"""Small files share a task, and each is still read as if alone."""

import pytest
from helpers import column, line, rows

import footfall
from footfall import FootfallError
from footfall.logs import batch
from footfall.store.manifest import Manifest

W3C = "#Version: 1.0\n#Fields: date time c-ip cs-uri-stem sc-status\n"


def test_each_file_keeps_its_own_lines_counts_and_rejects(write, monkeypatch):
    for n in range(60):
        write(
            [line(f"/{n}", 9 * n), "junk\n" * (n % 2), line("/b", 9 * n + 4), line("/cut")[:70] * (n == 8)],
            f"logs/{n:02}.log",
        )
        write(f"{W3C}2026-03-10 11:{n:02}:00 198.51.100.7 /w{n} 200\n", f"logs/{n:02}.w3c")
    parsed, parse = [], batch._parse
    monkeypatch.setattr(batch, "_parse", lambda *given: parsed.append(given) or parse(*given))
    result = footfall.ingest("logs", store="store")
    assert len(parsed) < 5
    query = "select file[6:], list(line order by line) from {} where file[6:7] in ('07', '08') group by 1 order by 1"
    assert rows(result, query.format("requests")) == [
        ("07.log", [1, 3]),
        ("07.w3c", [3]),
        ("08.log", [1, 2]),
        ("08.w3c", [3]),
    ]
    assert rows(result, query.format("rejects")) == [("07.log", [2]), ("08.log", [3])]
    counts = {(it.formats[0], it.request_count, it.skipped_count) for it in Manifest.read(result.store).logs}
    assert counts == {("combined", 2, 0), ("w3c", 1, 2)}


def test_a_small_log_among_large_files_of_junk_is_found(write):
    for n in (0, 2):
        write(["no request here\n"] * 5000, f"logs/{n}.txt")
    write(
        "1773136800.123 12 198.51.100.7 TCP_MISS/200 5 GET http://example.org/a - HIER_NONE/- text/html\n",
        "logs/1.log",
    )
    assert column(footfall.ingest("logs", store="store"), "select path from requests") == ["/a"]


def test_an_error_names_its_file(write):
    write("ip,time,url\n198.51.100.7,2026-03-10 10:00:00,/a\n", "logs/clear.csv")
    write("ip,time,url\n198.51.100.7,01/02/2026 10:00:00,/a\n", "logs/unclear.csv")
    with pytest.raises(FootfallError, match=r"unclear\.csv: in the time"):
        footfall.ingest("logs", store="store")


def test_copies_of_many_small_files_add_nothing(write):
    texts = [[line(f"/{n}", 3 * n), line("/health", 3 * n + 1), line(f"/{n}", 3 * n + 5)] for n in range(50)]
    footfall.ingest([write(it) for it in texts], store="store")
    result = footfall.ingest([write(it) for it in (*texts, [line("/new", 7)])], store="store")
    assert column(result, "select count(*) from requests") == [151]
