"""Any executor, and a real Dask cluster, give the tables of a local run."""

import gzip
import json
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import line

import footfall
from footfall import FootfallError
from footfall.job import Job
from footfall.progress import Progress
from footfall.settings import Settings
from footfall.store.data import Data

MINED = ("rejects", "profiles", "memberships", "rules")


@pytest.fixture
def logs(days, write, shrink, monkeypatch):
    """A file that several workers share, an archive, and small files."""
    shrink(2000)
    monkeypatch.setattr("footfall.logs.blocks.BLOCK_BYTES", 1 << 18)
    write(b"".join([*days[:2], b"junk\n", days[2]]), "logs/large.log")
    write(gzip.compress(days[3]), "logs/packed.log.gz")
    lines = days[4].splitlines(keepends=True)
    for start in range(0, len(lines), 200):
        write(b"".join(lines[start : start + 200]), f"logs/small-{start}.log")
    return "logs"


def test_processes_give_the_same_tables(logs, tables):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        spread = footfall.mine(logs, report=None, executor=pool)
    assert tables(spread, *MINED) == tables(footfall.mine(logs, report=None), *MINED)


def test_no_requests_pass_through_the_driver(logs, tables, monkeypatch):
    sent, read_here, read = [], [], Data.read

    class Wire(ThreadPoolExecutor):
        def submit(self, function):
            def run():
                outcome = pickle.dumps(pickle.loads(task := pickle.dumps(function))())
                sent.extend([task, outcome])
                return pickle.loads(outcome)

            return super().submit(run)

    def watched(*arguments):
        table = read(*arguments)
        if not threading.current_thread().name.startswith("worker"):
            read_here.extend(table.column_names)
        return table

    with Wire(2, "worker") as wire, monkeypatch.context() as patch:
        patch.setattr(Data, "read", watched)
        spread = footfall.ingest(logs, store="spread", executor=wire)
    # Requests and page views both have a column of this name.
    assert sent and not any(b"referrer" in it for it in sent)
    assert read_here and "referrer" not in read_here
    assert tables(spread) == tables(footfall.ingest(logs, store="local", threads=1, memory_limit="400MiB"))


def test_a_workers_error_reaches_the_user(write):
    log = write("ip,time,url\n198.51.100.7,01/02/2026 10:00:00,/a\n")
    with ThreadPoolExecutor() as pool, pytest.raises(FootfallError, match="--time-format"):
        footfall.ingest(log, store="store", executor=pool)


@pytest.mark.parametrize(("limit", "most"), [("8GiB", 4), ("1400MiB", 2), ("200MiB", 1)])
def test_no_more_tasks_run_at_once_than_fit_in_memory(limit, most):
    running, counts = set(), []

    def task(number):
        running.add(number)
        time.sleep(0.02)
        counts.append(len(running))
        running.remove(number)

    list(Job(Settings.read({"threads": 4, "memory_limit": limit})).map(task, range(8), 500 << 20))
    assert max(counts) == most


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two workers. They start in another folder than the driver's."""
    (folder := tmp_path / "cluster").mkdir()
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "scheduler.json"]
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen([*command, *local], cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1", "--name", it) for it in "01"]
        from distributed import Client

        with Client(
            scheduler_file=str(folder / "scheduler.json"), timeout=60, set_as_default=False
        ) as client:
            client.wait_for_workers(2, timeout=60)
            yield json.loads(Path(folder / "scheduler.json").read_text())["address"], workers, client


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(cluster, logs, tables):
    address, workers, client = cluster

    class Killer(Progress):
        def reach(self, share):
            """Kills a worker that has tasks under way, once."""
            busy = [it for it, tasks in client.processing().items() if tasks]
            if busy and all(it.poll() is None for it in workers):
                victim = workers[int(client.scheduler_info()["workers"][busy[0]]["name"])]
                victim.kill()
                victim.wait()

    spread = footfall.mine(logs, store="store", report=None, scheduler=address, progress=Killer())
    assert sorted(it.poll() is None for it in workers) == [False, True]
    assert tables(spread, *MINED) == tables(footfall.mine(logs, report=None), *MINED)


def test_a_missing_extra_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(FootfallError, match=r'pip install "\.\[dask\]"'):
        footfall.ingest(write(line()), store="store", scheduler="tcp://127.0.0.1:1")
    assert not Path("store").exists()
