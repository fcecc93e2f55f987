"""A store of each format must open, whole, in every later release. Never make these stores again.

Each folder in `formats` has a store, the log that it came from, and `expected.json`, with the
columns of each table and a digest of their rows when it was written.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from helpers import column, line, rows

import footfall
from footfall.store.manifest import FORMAT_VERSION

FORMATS = Path(__file__).with_name("formats")


def digest(result, table, columns):
    found = sorted(
        map(repr, rows(result, f"select {', '.join(json.dumps(it) for it in columns)} from {table}"))
    )
    return [len(found), hashlib.sha256("".join(found).encode()).hexdigest()[:16]]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def kept(request, tmp_path):
    return shutil.copytree(FORMATS / str(request.param), tmp_path, dirs_exist_ok=True)


def test_every_table_is_as_it_was_written(kept):
    result, expected = footfall.load("store"), json.loads((kept / "expected.json").read_bytes())
    assert {name: digest(result, name, it["columns"]) for name, it in expected.items()} == {
        name: it["rows"] for name, it in expected.items()
    }


def test_its_models_still_answer(kept):
    result = footfall.load("store")
    [library] = column(result, "select profile_id from profiles where name = 'Readers'")
    assert result.assign([["/library/", "/library/loans/overview.html"]]).labels == [library]
    assert result.recommend(["/library/"]).pages[0].url.startswith("/library/")


def test_it_takes_more_logs_and_remembers_what_it_was_told(kept, write):
    count = "select count(*) from requests"
    before = column(footfall.load("store"), count)[0]
    result = footfall.mine("access.log.gz", write(line(second=9 * 86400)), store="store")
    assert column(result, count) == [before + 1]  # nothing twice, and nothing that was forgotten
    assert "Readers" in result.profiles["name"].to_pylist()
    assert len(result.topics)
