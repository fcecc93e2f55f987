"""The commands that offer pages."""

import argparse
from collections.abc import Callable


def add_commands(command: Callable[[str, Callable[..., None], str], argparse.ArgumentParser]) -> None:
    """`command` adds one from its name, its function and its help."""
