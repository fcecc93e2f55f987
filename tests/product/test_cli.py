import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import address, line, visit_lines

import footfall
from footfall.settings import Settings
from footfall.store.manifest import Manifest


def test_the_demo_finds_its_planted_profiles(run):
    status, said, _ = run("demo")
    assert status == 0
    assert "Found 8 profiles" in said
    assert Path(said.partition("Report: ")[2].splitlines()[0]).is_file()
    assert Path("footfall-demo/site/library/loans/overview.html").is_file()


def test_the_demo_overwrites_nobodys_folder(run, write):
    log = write("mine", "real/logs/access.log")
    assert run("demo", "real")[0] == 1
    assert log.read_text() == "mine"


def test_without_a_store_only_the_report_is_left_and_runs_do_not_mix(run, write, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    run("mine", write(line("/a"), "a.log"))
    assert "Read 1 line: 1 page view" in run("mine", write(line("/b", 60), "b.log"))[1]
    assert sorted(it.name for it in tmp_path.rglob("*")) == [
        "a.log",
        "b.log",
        "footfall-report.html",
        "scratch",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine"], "name a log"),
        (["mine", "--store", "absent"], "there is no store at absent"),
        (["mine", "a.log", "--profiles", "many"], "profiles cannot be 'many': give a whole number"),
        (["mine", "a.log", "--session-gap", "0"], "such as 90s"),
        (["mine", "a.log", "--timezone", "Mars/Olympus"], "such as UTC"),
        (["mine", "a.log", "--since", "2026-03-02", "--until", "2026-03-01"], "must come before"),
        (["mine", "a.log", "--config", "a.log"], "a.log is not valid TOML"),
        (["mine", "a.log", "--config", "typo.toml"], "Did you mean session_gap?"),
        (["mine", "a.log", "--report", "a.log"], "would overwrite a.log"),
        (["mine", "a.log", "--report", "absent/report.html"], "its folder is missing"),
        (["ingest", "a.log", "--store", "a.log"], "not a footfall store"),
        (["sql", "--store", "absent", "select 1"], "there is no store"),
    ],
)
def test_errors_name_their_cause(arguments, message, run, write):
    log = write(line(), "a.log")
    write("sesion-gap = 3\n", "typo.toml")
    status, said, errors = run(*arguments)
    assert (status, said) == (1, "")
    assert message in errors
    assert log.read_text() == line()


def test_options_win_over_the_config_file(write):
    config = write(
        '\ufeffsession-gap = "1h"\r\nseed = 3\r\nsince = 2026-03-01\r\ntrusted_proxy = ["192.0.2.7/24"]\r\n'
    )
    settings = Settings.read({"seed": "4", "profiles": None}, config)
    assert (settings.session_gap, settings.seed, settings.since, settings.trusted_proxy) == (
        3600,
        4,
        "2026-03-01",
        ("192.0.2.0/24",),
    )


def test_sql_formats(run, write):
    footfall.ingest(write(line("/é", agent="=cmd|x\x1b[2J", referrer="-")), store="store")
    query = "select path, agent, referrer, time, -1.5 as number, [status] as list from requests"

    def printed(format):
        return run("sql", "--store", "store", "--format", format, query)[1]

    assert json.loads(printed("json")) == [
        {
            "path": "/é",
            "agent": "=cmd|x\x1b[2J",
            "referrer": None,
            "time": "2026-03-10T10:00:00Z",
            "number": -1.5,
            "list": [200],
        }
    ]
    assert list(csv.reader(io.StringIO(printed("csv"))))[1] == [
        "/é",
        "'=cmd|x\\x1b[2J",
        "",
        "2026-03-10 10:00:00",
        "-1.5",
        "[200]",
    ]
    assert printed("table").splitlines()[2].split() == [
        "/é",
        "=cmd|x\\x1b[2J",
        "NULL",
        "2026-03-10T10:00:00Z",
        "-1.5",
        "[200]",
    ]
    assert run("sql", "--store", "store", "--format", "json", "from profiles")[1] == "[]\n"
    assert "The tables are requests" in run("sql", "--store", "store", "from visits")[2]


def test_a_profiles_name_cannot_drive_the_terminal(run, write):
    said = run("mine", write(visit_lines([["/a%C2%9B2J\x1b/x", "/a%C2%9B2J\x1b/y"]] * 5)), "--profiles", "1")[
        1
    ]
    assert "Found 1 profile" in said
    assert "\x1b" not in said
    assert "\x9b" not in said


def test_python_warns_as_the_command_does(write):
    with pytest.warns(footfall.FootfallWarning, match="no user agents"):
        footfall.ingest(write(line(agent="-")), store="store")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--version"], {"numpy", "duckdb", "rich"}),
        (["ingest", "a.log", "--store", "s"], {"numba", "scipy", "sklearn"}),
    ],
)
def test_commands_import_only_what_they_use(arguments, unwanted, write):
    write(line(), "a.log")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "footfall", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not unwanted & {it.rpartition("|")[2].strip() for it in done.stderr.splitlines()}


def test_the_locale_decides_nothing(write):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    log = write(visit_lines([["/caf%C3%A9/a", "/caf%C3%A9/cr%C3%A8me"]] * 4))
    done = subprocess.run(
        [sys.executable, "-m", "footfall", "mine", log, "--profiles=1"], capture_output=True, env=ascii_only
    )
    assert b"Found 1 profile" in done.stdout, done.stderr
    assert "Crème".encode() in done.stdout
    assert "/café/a" in Path("footfall-report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (["--topics", "5"], "--topics has no effect without --site."),
        (["--site", ".", "--fetch-rate", "1"], "--fetch-rate has no effect unless --site is an address."),
        (["--fuzzifier", "2"], "--fuzzifier has no effect with --method auto."),
        (
            ["--method", "fcmdd", "--trim", "0.2", "--starts", "1"],
            "--trim has no effect with --method fcmdd.",
        ),
        (["--rules", "none", "--min-support", "0.1"], "--min-support has no effect with --rules none."),
        (["--log-format", "combined"], "--log-format has no effect when no log is named"),
        (["--seed", "3", "--session-gap", "1h"], None),
    ],
)
def test_an_option_that_has_no_effect_says_so(options, warning, write, run):
    run("ingest", write(line()), "--store", "store")
    status, _, said = run("mine", "--store", "store", *options)
    assert status == 0
    assert said.count("no effect") == (warning is not None) and (warning or "") in said


def test_a_mining_option_has_no_effect_in_ingest(ingest):
    assert ingest([line()], profiles=3).warnings == [
        "--profiles has no effect in ingest, which only builds sessions."
    ]


def test_a_quiet_run_prints_only_the_warnings_that_are_new(run, write):
    def night(command, number, *options):
        log = write(line(f"/{n}", 86400 * number + n, address(n + 1), agent="-") for n in range(9))
        status, said, warned = run(command, log, "--store", "store", *options)
        assert (status, bool(said)) == (0, "--quiet" not in options)
        return warned

    assert "no user agents" in night("mine", 0, "--quiet")
    assert night("mine", 1, "--quiet") == night("ingest", 2, "--quiet") == ""
    assert night("mine", 3, "--quiet", "--topics", "3") == "Warning: --topics has no effect without --site.\n"
    assert night("mine", 4, "--quiet", "--topics", "3") == ""
    assert "no user agents" in night("mine", 5)
    for command in (
        ["export", "out.csv"],
        ["recommend", "--export", "out"],
        ["forget", "--client", address(1)],
    ):
        assert run(*command, "--store", "store", "--quiet") == (0, "", "")
    assert run("sql", "select 1 as n", "--store", "store", "--quiet", "--format", "csv") == (0, "n\n1\n", "")


def test_a_warning_whose_figures_change_is_not_new():
    manifest = Manifest(format_version=2)
    for warning, is_new in [("12% are hidden.", True), ("9% are hidden.", False), ("9% are lost.", True)]:
        manifest.sessions.warnings = [warning]
        assert manifest.note_warnings("mine", []) == (set() if is_new else {warning})
