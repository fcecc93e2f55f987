"""One bad file or line costs only itself, and is told of once."""

import gzip
from pathlib import Path

import pytest
from helpers import column, line, rows

import footfall
from footfall import FootfallError
from footfall.logs import blocks, overlap, segments, sources

LINES = [line(f"/{n}", 40 * n) for n in range(40)]
ERROR_LOG = "2026/03/10 10:00:00 [error] 7#7: *1 open() failed\n"


def count(result):
    return column(result, "select count(*) from requests")[0]


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are read."""
    names = []
    monkeypatch.setattr(segments, "Blocks", lambda source: names.append(source.name) or blocks.Blocks(source))
    return names


@pytest.mark.parametrize(("place", "pack"), [(0, bytes), (2, bytes), (4, bytes), (2, gzip.compress)])
def test_a_line_past_the_limit_is_rejected_alone(place, pack, ingest):
    lines = [*LINES[:place], line(agent="é" * (5 << 20)), *LINES[place:4]]
    result = ingest(pack("".join(lines).encode().rstrip()))
    assert count(result) == 4
    assert rows(result, "select line, reason, length(text) from rejects") == [
        (place + 1, "the line is longer than 1 MiB", 1000)
    ]


@pytest.mark.parametrize("is_glob", [False, True], ids=["folder", "each file named"])
def test_bad_files_are_named_once_and_read_once(is_glob, write, opened):
    write(LINES, "logs/access.log")
    write(b"", "logs/empty.log")
    write(ERROR_LOG, "logs/error.log")
    write(bytes(range(1, 256)) * 40, "logs/wtmp")
    with write(b"", "logs/zeros").open("wb") as file:
        file.truncate(3 << 30)
    Path("logs/loop.log").symlink_to("loop.log")  # not even root can read it
    logs = sorted(Path("logs").iterdir()) if is_glob else "logs"
    result = footfall.ingest(logs, store="store")
    assert count(result) == 40
    reasons = {"empty.log": "is empty", "error.log": "error log", "loop.log": "cannot be read", "wtmp": "no access log", "zeros": "NULs"}  # fmt: skip
    for warning, (name, reason) in zip(sorted(result.warnings), reasons.items(), strict=True):
        assert warning.startswith(f"skipped logs/{name}: ")
        assert reason in warning
    assert "logs/zeros" not in opened
    opened.clear()
    assert not footfall.ingest(logs, store="store").warnings
    assert opened == ["logs/empty.log"]
    with pytest.raises(FootfallError, match="wtmp is no access log"):
        footfall.ingest("logs/wtmp", store="store")


def test_a_log_after_a_long_run_of_nuls_is_read(ingest, monkeypatch):
    monkeypatch.setattr(sources, "HARMLESS_BYTES", 1 << 20)
    assert count(ingest(bytes(2 << 20) + "".join(LINES).encode())) == 40


def test_a_file_with_no_line_end_is_given_up(ingest, monkeypatch):
    monkeypatch.setattr(blocks, "HARMLESS_BYTES", 1 << 20)
    with pytest.raises(FootfallError, match="no line end"):
        ingest(b"x" * (5 << 20))


def test_a_file_that_fails_while_it_is_read_is_tried_again(write, monkeypatch):
    write(LINES[:10], "logs/a.log")
    write(LINES[10:], "logs/b.log")
    chunks = blocks.Blocks._chunks

    def failing(self):
        yield from chunks(self)
        if self.source.name.endswith("b.log"):
            raise sources.unreadable(self.source.name, OSError(5, "Input/output error"))

    with monkeypatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", 500)
        patch.setattr(blocks.Blocks, "_chunks", failing)
        result = footfall.ingest("logs", store="store")
    assert (count(result), result.warnings) == (
        10,
        ["skipped logs/b.log: it cannot be read: Input/output error."],
    )
    assert count(footfall.ingest("logs", store="store")) == 40


def test_rotation_brings_no_new_warning_but_a_new_fault_does(write):
    for night in range(3):
        write([*LINES[10 * night : 10 * night + 10], "junk\n"], f"logs/access.log-2026031{night}")
        write(gzip.compress(ERROR_LOG.encode() * (night + 1)), f"logs/error.log.{night + 1}.gz")
        assert len(footfall.ingest("logs", store="store").warnings) == (0 if night else 2)
    write(gzip.compress("".join(LINES[30:]).encode())[:-30], "logs/access.log-20260313.gz")
    write(["in another format\n"] * 9, "logs/access.log")
    assert len(footfall.ingest("logs", store="store").warnings) == 2
    assert not footfall.ingest("logs", store="store").warnings


def test_an_unreadable_rotation_does_not_hide_an_unreadable_live_log(write):
    write(LINES, "logs/access.log.1")
    for name in "access.log.2.gz", "access.log":
        Path("logs", name).symlink_to("nowhere")
        [warning] = footfall.ingest("logs", store="store").warnings
        assert warning.startswith(f"skipped logs/{name}: it cannot be read")


def test_a_compressed_copy_of_a_stored_log_changes_no_data_file(write):
    footfall.ingest(write(LINES), store="store")
    before = sorted(Path("store/data").iterdir())
    footfall.ingest(write(gzip.compress("".join(LINES).encode())), store="store")
    assert sorted(Path("store/data").iterdir()) == before


def test_many_bad_files_take_few_warnings(write):
    write(LINES, "logs/access.log")
    for n in range(50):
        write(ERROR_LOG, f"logs/error.log.{n + 1}")
        write(f"note {n}\n", f"logs/note-{n}.txt")
    warnings = footfall.ingest("logs", store="store").warnings
    assert len(warnings) == 21
    assert warnings[0] == "skipped logs/error.log.1: it is an error log. The like holds for 49 more files."


def test_a_night_with_no_request_is_no_error(write):
    write(LINES, "logs/access.log")
    footfall.ingest("logs", store="store")
    write(b"", "logs/access.log")
    write(ERROR_LOG, "logs/error.log")
    assert count(footfall.ingest("logs", store="store")) == 40


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (line()[:35], "the line is cut short"),
        (line()[:55], "the line is cut short"),
        ('{"time":1773136800,"ip":"198.5', "the line is cut short"),
        ("[10/Mar/2026:10:00:00 +0000] 198.51.100.7 GET /a 200", "it fits no known format"),
        ('198.51.100.7 - - [10/Mar/2026:10:00:00 +0000] GET /a 200 "Reader/2"', "it fits no known format"),
        (line(status="OK"), "its status cannot be read"),
        ('{"time":"noon","ip":"198.51.100.7","url":"/a"}', "its time cannot be read"),
        ('{"level":"info"}', "it is no JSON with a client, a time and a URL"),
    ],
)
def test_a_rejected_line_has_the_true_reason(text, reason, ingest):
    assert column(ingest([line(), text.rstrip() + "\n"]), "select reason from rejects") == [reason]


def test_json_with_an_unknown_key_says_what_is_lacking(ingest):
    with pytest.raises(FootfallError, match="no known key for the client address"):
        ingest('{"time":1773136800,"who":"198.51.100.7","url":"/a"}\n')


def test_files_that_share_their_ends_take_linear_time_and_copies_are_still_found(write, monkeypatch):
    first, last = (line("/health", second, "10.0.0.9") for second in (0, 900))
    texts = [[first, line(f"/{n}", 1 + n), last] for n in range(100)]
    compared, shared_count = [], overlap.shared_count
    monkeypatch.setattr(overlap, "shared_count", lambda *both: compared.append(both) or shared_count(*both))
    assert (
        count(footfall.ingest([write(text) for text in (*texts, texts[50], texts[60][:2])], store="store"))
        == 300
    )
    assert len(compared) < 600
    assert (
        count(footfall.ingest([write(texts[70][1:]), *(write(texts[80]) for _ in range(9))], store="store"))
        == 300
    )


@pytest.mark.parametrize("half", [slice(4), slice(4, None)], ids=["first", "second"])
@pytest.mark.parametrize("order", [1, -1], ids=["whole first", "half first"])
def test_half_a_log_in_another_format_is_not_doubled(half, order, write):
    lines = [f"198.51.100.7|0{day}/03/2026 10:00|/{day}|200\n" for day in range(1, 9)]
    for text, date in [(lines, "%d/%m"), (lines[half], "%m/%d")][::order]:
        options = {"log_format": "$remote_addr|$time_local|$uri|$status", "time_format": f"{date}/%Y %H:%M"}
        result = footfall.ingest(write(text), store="store", timezone="UTC", **options)
    assert rows(result, "select count(*), max(month(time)) from requests") == [(8, 3)]
    assert any("other options" in warning for warning in result.warnings) == (order == 1)
