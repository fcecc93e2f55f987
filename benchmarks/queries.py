"""The time of `stats` and `funnel` on real clicks, and against retentioneering on the same events."""

import json
import os
import subprocess
import sys
from functools import partial

import pyarrow.parquet as pq

import footfall
from benchmarks import measure
from footfall.queries.goals import funnel
from footfall.queries.stats import stats
from footfall.settings import Settings
from footfall.store.manifest import Manifest
from footfall.store.query import connect, keep_in_memory
from footfall.store.selection import Selection

_LOG = "news-clicks-2017.log.gz"
_DAYS = {"since": "2017-10-03", "until": "2017-10-04"}
_EVENTS = """
    select session_id, url as event, time as timestamp, is_returning::text as segment
    from sessions join page_views using (session_id) join urls using (url_id)
    where robot is null order by session_id, position"""
_COMMONEST_PATH = f"""
    select path from (select list(event order by timestamp)[:3] as path from ({_EVENTS}) group by session_id)
    where len(list_distinct(path)) = 3 group by path order by count(*) desc, path limit 1"""
# It runs in a process of its own, since it may need an environment of its own.
_PEER = """
import json, sys, timeit
import pandas as pd
from retentioneering import Eventstream, __version__

schema = {"path_cols": ["session_id"], "segment_cols": ["segment"]}
stream, steps = Eventstream(pd.read_parquet(sys.argv[1]), schema), sys.argv[2:]
means = [{"metric": name, "agg": "mean"} for name in ("length", "duration")]
questions = [
    lambda: [step["unique_paths"] for step in stream.funnel_data(steps)["steps"]],
    lambda: [step[f"funnel{n}_unique_paths"] for found in [stream.funnel_data(steps, ("segment", "false", "true"))]
        for n in (1, 2) for step in found["steps"]],
    lambda: stream.segment_overview_data("segment", means).iloc[0].astype(int).tolist(),
]
print(json.dumps([__version__, [(ask(), min(timeit.repeat(ask, number=1, repeat=3))) for ask in questions]]))
"""


def _store(folder, options):
    """The store, and the three pages that most visits begin with."""
    result = footfall.ingest(options.logs / _LOG, store=folder / "store")
    return result, result.sql(_COMMONEST_PATH)[0][0].as_py()


def _asker(database, manifest):
    keep_in_memory(database)

    def ask(query, options, *arguments, **keywords):
        """Time a question whose selection is new, as after a click. Returns its seconds and its answer."""
        selection = Selection.of(Settings.read(options), manifest)
        question, times = partial(query, database, manifest, selection, *arguments, **keywords), []
        for _ in range(3):
            Selection(start=1).narrow(database)
            times.append(measure.seconds(question, 1))
        return min(times), question()

    return ask


def times(folder, options):
    """Each question on an open connection, and as a whole command."""
    if not options.logs:
        return
    result, steps = _store(folder, options)
    where = {"where": ["is_returning=true", f"page={steps[0]}"]}
    cases = {
        "totals": ({}, None, False),
        "by day": ({}, "day", False),
        "by page": ({}, "page", False),
        "by entry page, with a goal": ({"goal": [f"read={steps[1]}"]}, "entry_page", False),
        "by hour, for two days and two conditions": (_DAYS | where, "hour", False),
        "by page, against the two days before": (_DAYS, "page", True),
        "a funnel of three pages": ({}, None, None),
        "that funnel by day": ({}, "day", None),
    }
    with connect(result.store, manifest := Manifest.read(result.store)) as database:
        ask = _asker(database, manifest)
        for name, (given, by, compare) in cases.items():
            if compare is None:
                seconds, command = ask(funnel, given, steps, by)[0], ["funnel", *steps]
            else:
                seconds = ask(stats, given, by, compare=compare, top=30)[0]
                command = ["stats", *(["--compare"] if compare else [])]
            for option, value in (given | ({"by": by} if by else {})).items():
                command += [f"--{option}={one}" for one in (value if isinstance(value, list) else [value])]
            whole = min(measure.footfall(*command, "--store", result.store)[0] for _ in range(3))
            yield {
                "question": name,
                "on an open store": f"{1000 * seconds:.0f} ms",
                "command": f"{whole:.2f} s",
            }


def against_retentioneering(folder, options):
    """Both have the events in memory. RETENTIONEERING_PYTHON may name the interpreter that has the peer."""
    if not options.logs:
        return
    result, steps = _store(folder, options)
    pq.write_table(result.sql(_EVENTS), events := folder / "events.parquet")
    peer = subprocess.run(
        [os.environ.get("RETENTIONEERING_PYTHON", sys.executable), "-c", _PEER, events, *steps],
        env=os.environ | {"RETENTIONEERING_NO_TRACK": "1"},  # it would report its use over the network
        stdout=subprocess.PIPE,
        check=True,
    )
    version, theirs = json.loads(peer.stdout)
    with connect(result.store, manifest := Manifest.read(result.store)) as database:
        ask = _asker(database, manifest)
        ours = {
            "a funnel of three pages": ask(funnel, {}, steps),
            "that funnel for new and returning visitors": ask(funnel, {}, steps, "is_returning"),
            "their visits, pages and duration": ask(stats, {}, "is_returning"),
        }
    for (name, (seconds, rows)), (counts, peers) in zip(ours.items(), theirs, strict=True):
        yield {
            "question": name,
            "the same visits": "yes" if sorted(rows["visits"].to_pylist()) == sorted(counts) else "NO",
            f"retentioneering {version}": f"{1000 * peers:.0f} ms",
            "footfall": f"{1000 * seconds:.0f} ms, {peers / seconds:.1f}×",
        }
