"""Each command parses its options, calls one library function and prints."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import footfall
from footfall.cli import dashboard, recommending
from footfall.cli.console import Console
from footfall.exports import FORMATS
from footfall.report import DEFAULT_REPORT
from footfall.settings import DECLARATIONS

_GROUPS = {
    "logs": "reading logs",
    "visits": "pages and visits (a store remembers these)",
    "goals": "goals (mine and ingest remember these)",
    "selection": "selecting requests",
    "topics": "topics",
    "profiles": "profiles",
    "rules": "rules",
    "machine": "this machine",
}
_LOGS = "a file, folder or pattern, or - for standard input"
_BY = "an attribute, such as channel, device or profile, or page, day, week, month, hour, goal or search"
_REPORT = "HTML, or a digest if it ends in .md, .txt or .json; - prints the digest (default: %(default)s)"
_PRINTED = ("table", "csv", "json")


def _call(function: str, console: Console, **options: Any) -> Any:
    """Call one of the package's public functions, with its progress on standard error."""
    with console:
        return getattr(footfall, function)(progress=console, **options)


def _mine(console: Console, **options: Any) -> None:
    console.say(_call("mine", console, **options))


def _ingest(console: Console, **options: Any) -> None:
    console.say(_call("ingest", console, **options))


def _demo(console: Console, folder: str, sessions: int, serve: int | None, **options: Any) -> None:
    from footfall.demo.run import demo_app, run_demo

    with console:
        summary = run_demo(Path(folder), sessions, console, **options)
    console.say(f"{summary}\nTo see it in a browser, add --serve." if serve is None else summary)
    if serve is not None:
        from footfall.serve.server import run

        def announce(address: str) -> None:
            console.say(f"Open {address}/ in a browser. Ctrl-C stops the server.")

        run(demo_app(Path(folder)), "127.0.0.1", serve, announce)


def _sql(_: Console, **options: Any) -> None:
    from footfall.cli.output import print_query

    print_query(**options)


def _stats(console: Console, **options: Any) -> None:
    from footfall.cli.counting import print_stats

    print_stats(console, **options)


def _funnel(console: Console, **options: Any) -> None:
    from footfall.cli.counting import print_funnel

    print_funnel(console, **options)


def _report(console: Console, report: str, **options: Any) -> None:
    result = footfall.load(**options)
    result.write_report(report)
    if result.report:
        console.say(f"Report: {result.report}")


def _export(console: Console, **options: Any) -> None:
    first, *more = _call("export", console, **options)
    console.say(f"Wrote {1 + len(more)} tables to {first.parent}." if more else f"Wrote {first}.")


def _forget(console: Console, **options: Any) -> None:
    console.say(f"Forgot {_call('forget', console, **options):,} lines.")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="footfall",
        description="Find the kinds of visit that a site gets, from its access logs.",
        epilog="Try `footfall demo`, then `footfall mine access.log`.",
    )
    top.add_argument("--version", action="version", version=f"footfall {footfall.__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[..., None], text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=f"{text.capitalize()}.", allow_abbrev=False)
        added.set_defaults(run=run)
        added.add_argument("--quiet", action="store_true", help="print only answers, errors and new warnings")
        return added

    demo = command("demo", _demo, "write a sample site and its logs, and mine them")
    demo.add_argument(
        "folder", nargs="?", default="footfall-demo", metavar="DIR", help="default: %(default)s"
    )
    demo.add_argument(
        "--sessions", type=int, default=4000, metavar="N", help="people's visits (default: 4000)"
    )
    demo.add_argument(
        "--serve",
        nargs="?",
        type=int,
        const=recommending.PORT,
        metavar="PORT",
        help="then serve the site on loopback, with its adaptive index page",
    )
    _add_settings(demo, "profiles", "machine")

    mine = command("mine", _mine, "find profiles, topics and rules, and write a report")
    mine.add_argument("logs", nargs="*", metavar="LOG", help=_LOGS)
    mine.add_argument(
        "--store", metavar="DIR", help="add the logs to this store, and analyse all that it holds"
    )
    mine.add_argument("--report", default=DEFAULT_REPORT, metavar="FILE", help=_REPORT)
    _add_settings(mine, *_GROUPS)

    ingest = command("ingest", _ingest, "add logs to a store and build its sessions")
    ingest.add_argument("logs", nargs="+", metavar="LOG", help=_LOGS)
    ingest.add_argument("--store", required=True, metavar="DIR", help="made if it does not exist")
    _add_settings(ingest, "logs", "visits", "goals", "selection", "machine")

    report = command("report", _report, "write the report or a digest of any selection, with no new fitting")
    report.add_argument("--store", required=True, metavar="DIR")
    report.add_argument("--report", default=DEFAULT_REPORT, metavar="FILE", help=_REPORT)
    _add_settings(report, "selection", "goals")
    for name in ("timezone", "memory_limit", "threads"):
        _add_setting(report.add_argument, name)

    stats = command("stats", _stats, "count visits, by any attribute and against the period before")
    stats.add_argument("--by", action="append", metavar="NAME[,NAME]", help=_BY)
    stats.add_argument(
        "--compare",
        action="store_true",
        help="also count the period before (default period: the log's last week)",
    )
    stats.add_argument(
        "--top", type=int, metavar="N", help="only the first rows (default: 30 in a table, else all)"
    )
    funnel = command("funnel", _funnel, "count the visits that take some steps in order")
    funnel.add_argument(
        "steps",
        nargs="+",
        metavar="STEP",
        help="such as '/thanks*' or 'POST /contact', or the name of a goal or a funnel",
    )
    funnel.add_argument("--by", action="append", metavar="NAME", help=_BY)
    for counting in (stats, funnel):
        counting.add_argument("--store", required=True, metavar="DIR")
        counting.add_argument("--format", choices=_PRINTED, default="table", help="default: table")
        _add_settings(counting, "selection", "goals")
        for name in ("timezone", "memory_limit", "threads"):
            _add_setting(counting.add_argument, name)

    exploring = dashboard.add_command(command)
    for name in ("log_format", "time_format", "timezone", "memory_limit", "threads"):
        _add_setting(exploring.add_argument, name)

    sql = command("sql", _sql, "query a store")
    sql.add_argument("query", metavar="QUERY", help="in DuckDB's SQL; `show tables` lists the tables")
    sql.add_argument("--store", required=True, metavar="DIR")
    sql.add_argument("--format", choices=_PRINTED, default="table", help="default: table")
    _add_setting(sql.add_argument, "memory_limit")
    _add_setting(sql.add_argument, "threads")

    export = command("export", _export, "write a store's tables for other tools")
    export.add_argument(
        "out",
        metavar="OUT",
        help="a folder, a .duckdb or .sqlite file, or a .csv, .parquet or .json file for one table",
    )
    export.add_argument("--store", required=True, metavar="DIR")
    export.add_argument("--format", choices=FORMATS, help="default: by the name, and csv for a folder")
    export.add_argument(
        "--table",
        action="append",
        metavar="NAME",
        help="only this one; may be repeated (default: all, or events for a file of one table)",
    )
    export.add_argument(
        "--addresses", action="store_true", help="mask nothing: keep visitors' addresses and secrets"
    )
    export.add_argument("--overwrite", action="store_true", help="replace files that exist")
    _add_setting(export.add_argument, "memory_limit")
    _add_setting(export.add_argument, "threads")

    recommending.add_commands(command)

    forget = command("forget", _forget, "remove a period or a client from a store")
    forget.add_argument("--store", required=True, metavar="DIR")
    forget.add_argument("--client", action="append", metavar="ADDRESS", help="only this address or range")
    for name in ("since", "until", "host"):
        _add_setting(forget.add_argument, name)
    return top


def _add_settings(command: argparse.ArgumentParser, *stages: str) -> None:
    command.add_argument("--config", metavar="FILE", help="a TOML file of settings; options win over it")
    for stage in stages:
        group = command.add_argument_group(_GROUPS[stage])
        for name, setting in DECLARATIONS.items():
            if setting.stage == stage and setting.metavar:
                _add_setting(group.add_argument, name)


def _add_setting(add_argument: Callable[..., object], name: str) -> None:
    setting = DECLARATIONS[name]
    text = setting.help.replace("%", "%%") + ("; may be repeated" if setting.repeats else "")
    action = "append" if setting.repeats else "store"
    add_argument(f"--{name.replace('_', '-')}", action=action, metavar=setting.metavar, help=text)
