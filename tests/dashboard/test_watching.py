import gzip
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
from helpers import column, line, visit_lines

import footfall
from footfall.dashboard import watch
from footfall.dashboard.watch import Watcher
from footfall.errors import FootfallError
from footfall.progress import Progress

LOG, STORE = Path("access.log"), Path("store")


def append(numbers, file=LOG):
    with Path(file).open("a") as log:
        log.writelines(line(f"/{number}", number) for number in numbers)


def stored():
    return [int(path[1:]) for path in column(footfall.load(STORE), "select path from requests order by time")]


def renamed():
    LOG.rename("access.log.1")


def copied_and_truncated():
    shutil.copy(LOG, "access.log-20260310")
    LOG.write_text("")


def compressed():
    Path("access-2026-03-10T10-00-00.000.log.gz").write_bytes(gzip.compress(LOG.read_bytes()))
    LOG.unlink()


@pytest.mark.parametrize("rotate", [renamed, copied_and_truncated, compressed])
def test_no_line_is_lost_or_doubled_across_a_rotation(rotate):
    append([99], "access.log.2")  # not named, and not written to since
    os.utime("access.log.2", (0, 0))
    append(range(5))
    watcher = Watcher(STORE, [str(LOG)], {}, Progress())
    watcher.add_lines()
    append(range(5, 8))  # these go with the old file before they are seen
    rotate()
    watcher.add_lines()
    assert stored() == list(range(8))
    append(range(8, 12))
    watcher.add_lines()
    assert stored() == list(range(12))


def test_half_a_line_counts_once_when_it_is_whole():
    append(range(3))
    watcher, last = Watcher(STORE, [str(LOG)], {}, Progress()), line("/3", 3)
    for part in (last[:-30], last[-30:]):
        with LOG.open("a") as log:
            log.write(part)
        watcher.add_lines()
    assert stored() == [0, 1, 2, 3]
    assert column(footfall.load(STORE), "select count(*) from rejects") == [0]


def test_a_log_is_read_in_the_format_that_the_store_read_it_in():
    LOG.write_text("2026-03-10T10:00:00Z|198.51.100.7|/0|200\n")
    footfall.ingest(LOG, store=STORE, log_format="$time_iso8601|$remote_addr|$request_uri|$status")
    LOG.write_text(LOG.read_text() + "2026-03-10T10:00:01Z|198.51.100.7|/1|200\n")
    Watcher(STORE, [str(LOG)], {"log_format": None}, Progress()).add_lines()
    assert stored() == [0, 1]


def test_profiles_come_back_and_then_stay(monkeypatch):
    monkeypatch.setattr(watch, "_QUICK_FIT_SECONDS", 600)  # a first fit compiles
    lines = visit_lines([[f"/{'ab'[n % 2]}/{(n + step) % 5}" for step in range(3)] for n in range(120)])
    LOG.write_text("".join(lines[:240]))
    names = footfall.mine(LOG, store=STORE, report=None).profiles["name"].to_pylist()
    watcher = Watcher(STORE, [str(LOG)], {}, Progress())
    LOG.write_text("".join(lines[:300]))
    watcher.update()
    assert footfall.load(STORE).profiles["name"].to_pylist() == names != []
    LOG.write_text("".join(lines))
    watcher.add_lines()
    assert column(footfall.load(STORE), "select count(profile_id) from sessions") == [120]


def test_a_nightly_run_waits_for_an_update():
    class Nightly(Progress):
        def step(self, name):
            if not runs:
                runs.append(pool.submit(footfall.ingest, "night.log", store=STORE))
                wait(runs, 0.2)

    append([0], "night.log")
    footfall.ingest("night.log", store=STORE)
    append([1])
    append([2], "night.log")
    with ThreadPoolExecutor(1) as pool:
        runs = []
        Watcher(STORE, [str(LOG)], {}, Nightly()).update()
        runs[0].result()
    assert stored() == [0, 1, 2]


@pytest.mark.parametrize(("log", "words"), [("-", "cannot watch"), ("nothing.log", "no file")])
def test_what_cannot_be_watched_is_refused(log, words):
    with pytest.raises(FootfallError, match=words):
        Watcher(STORE, [log], {}, Progress())
