import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import column, line, paths, visit_lines

import footfall
from footfall import FootfallError
from footfall.store import query, writer
from footfall.store.data import Data
from footfall.store.manifest import Manifest
from footfall.store.schema import STORED

DIE_AT_A_SYNC = """
import itertools, os, sys, footfall
calls = itertools.count()
os.fsync = lambda _: os._exit(9) if next(calls) == int(sys.argv[1]) else None
footfall.ingest(sys.argv[2], store="store")
"""


def stored_text():
    files = Path("store").rglob("*.parquet")
    # Dictionaries are read too: a value can outlive its rows there.
    tables = (Data(it.parents[1]).read(it.name) for it in files)
    return (
        repr(
            [
                getattr(chunk, "dictionary", chunk).to_pylist()
                for it in tables
                for col in it.columns
                for chunk in col.chunks
            ]
        )
        + Path("store/footfall.json").read_text()
    )


@pytest.mark.parametrize("sync", [0, 3, 6, 7])
def test_killed_at_any_step_the_store_is_whole_and_a_rerun_completes(sync, write):
    footfall.ingest(write(line("/a")), store="store")
    more = write(line("/b", 60))
    assert subprocess.run([sys.executable, "-c", DIE_AT_A_SYNC, str(sync), more]).returncode == 9
    assert paths(footfall.load("store")) == (["/a"] if sync < 7 else ["/a /b"])
    assert paths(footfall.ingest(more, store="store")) == ["/a /b"]
    assert {it.name for it in Path("store/data").iterdir()} == Manifest.read(Path("store")).files()


def test_a_full_disk_leaves_the_state_before(write, monkeypatch):
    footfall.ingest(write(line("/a")), store="store")
    files = sorted(Path("store/data").iterdir())

    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(pq, "write_table", full)
    with pytest.raises(FootfallError, match="No space left"):
        footfall.ingest(write(line("/b", 60)), store="store")
    assert paths(footfall.load("store")) == ["/a"]
    assert sorted(Path("store/data").iterdir()) == files


def test_a_manifest_that_a_reader_holds_for_a_moment_is_still_replaced(write, monkeypatch):
    refusals, replace = [PermissionError()] * 2, Path.replace

    def as_on_windows(new, old):
        if refusals:
            raise refusals.pop()
        return replace(new, old)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert paths(footfall.ingest(write(line("/a")), store="store")) == ["/a"]


def test_a_second_writer_is_told_and_readers_go_on(write):
    footfall.ingest(write(line("/a")), store="store")
    with writer.writing(Path("store")):
        with pytest.raises(FootfallError, match="another footfall is writing"):
            footfall.ingest(write(line("/b")), store="store")
        assert paths(footfall.load("store")) == ["/a"]


def test_a_reader_overtaken_by_a_writer_starts_again(write):
    footfall.ingest(write(line("/a")), store="store")
    waiting = [write(line("/b", 60))]

    def count(database):
        if waiting:
            footfall.ingest(waiting.pop(), store="store")
        return database.sql("select max(url_id) from page_views").fetchall()

    assert query.ask(Path("store"), count) == [(2,)]


def test_a_folder_that_is_no_store_is_left_alone(write):
    mine = write("mine", "folder/data/thesis.parquet")
    with pytest.raises(FootfallError, match="not a footfall store"):
        footfall.ingest(write(line()), store="folder")
    assert [it for it in Path("folder").rglob("*") if it.is_file()] == [Path("folder/data/thesis.parquet")]
    assert mine.read_text() == "mine"


def test_a_newer_format_is_refused(write):
    footfall.ingest(write(line()), store="store")
    Path("store/footfall.json").write_text(json.dumps({"format_version": 99}))
    for attempt in (lambda: footfall.load("store"), lambda: footfall.ingest(write(line()), store="store")):
        with pytest.raises(FootfallError, match=r"format 99.*Upgrade"):
            attempt()
    assert any(Path("store/data").iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_store_is_private(demo):
    assert {it.stat().st_mode & 0o077 for it in [demo.store, *demo.store.rglob("*")]} == {0}


def test_a_store_works_under_any_name(write):
    assert paths(footfall.ingest(write(line()), store="it's [a] year=2026")) == ["/a"]


def test_empty_tables_have_the_columns_of_full_ones(demo, ingest):
    empty = ingest(b"")
    for table in STORED:
        assert column(demo, f"select column_name || column_type from (describe stored.{table})") == column(
            empty, f"select column_name || column_type from (describe stored.{table})"
        )


def test_a_forgotten_client_leaves_no_trace_and_does_not_come_back(write):
    others = visit_lines([["/a", "/b"]] * 5 + [["/c", "/d"]] * 5)
    theirs = [
        line("/private", 5, "203.0.113.9"),
        "203.0.113.9 sent junk\n",
        line("/a", 9, "10.0.0.1")[:-1] + ' "203.0.113.9"\n',
    ]
    lines = [*others[:3], *theirs, line("/a", 6, "203.0.113.90"), *others[3:]]
    footfall.mine(write(lines), store="store", report=None)
    assert footfall.forget(store="store", client="203.0.113.9") == 3
    for _ in range(2):
        assert "203.0.113.9'" not in stored_text()
        assert "private" not in stored_text()
        assert "junk" not in stored_text()
        result = footfall.ingest(write([*lines, line("/later", 9000)]), store="store")
    assert result.accounting == {"page": 22, "rejected": 0}


def test_forgetting_a_period_or_a_range(write, run):
    lines = [line("/0"), "junk\n", line("/1", 86400), line("/2", 86401, "203.0.113.9")]
    footfall.ingest(write(lines), store="store")
    assert run("forget", "--store", "store", "--until", "2026-03-10")[1] == "Forgot 2 lines.\n"
    assert paths(footfall.load("store")) == ["/1", "/2"]
    assert footfall.forget(store="store", client="203.0.113.0/24") == 1
    assert footfall.forget(store="store", since="2000-01-01") == 1
    assert paths(footfall.mine(store="store", report=None)) == []
    assert "say what to forget" in run("forget", "--store", "store")[2]
