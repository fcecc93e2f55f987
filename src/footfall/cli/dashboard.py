"""The command `dashboard`."""

import argparse
from collections.abc import Callable
from typing import Any

from footfall.cli.console import Console

PORT = 8341  # next to that of `serve`, so that both can run


def _dashboard(console: Console, store: str, port: int, watch: list[str], **options: Any) -> None:
    from footfall.dashboard.run import run_dashboard

    def announce(address: str) -> None:
        console.say(f"Open {address}/ in a browser. Ctrl-C stops the dashboard.")

    run_dashboard(store, port, watch, options, console, announce)


def add_command(
    command: Callable[[str, Callable[..., None], str], argparse.ArgumentParser],
) -> argparse.ArgumentParser:
    """Declare the command. `command` adds one from its name, its function and its help."""
    dashboard = command("dashboard", _dashboard, "explore a store in a browser")
    dashboard.add_argument("--store", required=True, metavar="DIR")
    dashboard.add_argument(
        "--port", type=int, default=PORT, metavar="N", help="default: %(default)s; 0 for any free one"
    )
    dashboard.add_argument(
        "--watch", nargs="+", action="extend", default=[], metavar="LOG",
        help="add new lines of these files, folders or patterns to the store as they are written",
    )  # fmt: skip
    return dashboard
