"""Small logs modelled on public bug reports against other tools. Expected values are model-written."""

import json
import re

import pytest
from helpers import CASES, PEOPLE, column

import footfall

IN_ORDER = "from requests order by file, line"
COUNTS = {
    "records": "select count(*) from requests",
    "rejected": "select count(*) from rejects",
    "sessions": "select count(*) from sessions where robot is null",
    "page_views": f"select count(*) from {PEOPLE}",
    "distinct_pages": f"select count(distinct url) from {PEOPLE}",
}
LISTS = {
    "clients": f"select client {IN_ORDER}",
    "agents": f"select agent {IN_ORDER}",
    "hosts": f"select host {IN_ORDER}",
    "paths": f"select path {IN_ORDER}",
    "statuses": f"select status {IN_ORDER}",
    "times": f"select strftime(time, '%Y-%m-%dT%H:%M:%SZ') {IN_ORDER}",
    "human_clients": "select distinct client from sessions where robot is null order by 1",
    "views": f"select url || ' ' || count(*) from {PEOPLE} group by url order by url",
    "session_paths": f"select string_agg(url, ' ' order by position) from {PEOPLE} group by session_id order by 1",
}
EXPECTED = {
    name: (folder, case)
    for folder in (CASES, CASES / "inputs", CASES / "visits")
    for name, case in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items()
}


@pytest.mark.parametrize("name", EXPECTED)
def test_case(name, run):
    (folder, case), said = EXPECTED[name], ""
    for file in case["files"]:
        status, _, errors = run("ingest", folder / file, "--store", "store", *case.get("args", []))
        assert status == 0, errors
        said += errors
    result, wanted = footfall.load("store"), dict(case["expect"])
    warns = wanted.pop("warns", None)
    if warns or folder == CASES:
        assert re.search(warns, said, re.IGNORECASE) if warns else "warning" not in said.lower(), said
    found = {
        key: column(result, COUNTS[key])[0] if key in COUNTS else column(result, LISTS[key]) for key in wanted
    }
    within = case.get("within", 0)
    assert found == {
        key: pytest.approx(value, rel=within) if key in COUNTS else value for key, value in wanted.items()
    }


@pytest.mark.parametrize("method", ["auto", "fcmdd", "fctmdd"])
def test_more_profiles_asked_for_than_exist(method):
    result = footfall.mine(CASES / "duplicate-medoids.log", profiles=4, method=method, report=None)
    assert result.profiles["sessions"].to_pylist() == [12, 8]
    assert column(result, "select bool_and(isfinite(membership)) from memberships") == [True]
    assert "only 2" in result.warnings[0]


@pytest.mark.parametrize("method", ["auto", "fcmdd", "fctmdd"])
def test_sessions_with_nothing_in_common_have_no_profiles(method, run):
    status, said, _ = run("mine", CASES / "fuzzy-collapse.log", "--method", method)
    assert status == 0
    assert "Found no profiles" in said
