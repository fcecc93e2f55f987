"""The formats and wrappers of catalogue.toml as objects, and the choice that --log-format makes."""

from collections.abc import Mapping
from typing import Any

from footfall.errors import FootfallError
from footfall.logs.formats.base import Format
from footfall.logs.formats.custom import custom_format
from footfall.logs.formats.names import CATALOGUE
from footfall.logs.formats.objects import JsonFormat
from footfall.logs.formats.text import TextFormat
from footfall.logs.formats.wrappers import Wrapper


def _without_samples(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "samples"}


FORMATS: list[Format] = [
    (TextFormat if "layout" in entry else JsonFormat)(**_without_samples(entry))
    for entry in CATALOGUE["format"]
]
WRAPPERS = [Wrapper(**_without_samples(entry)) for entry in CATALOGUE["wrapper"]]


def formats_for(log_format: str | None) -> list[Format]:
    """The formats to try on lines, besides any that a header in the file declares."""
    if log_format is None:
        return FORMATS
    if "%" in log_format or "$" in log_format:
        return [custom_format(log_format)]
    names = {format.name: format.name for format in FORMATS} | CATALOGUE["other_names"]
    if (name := names.get(log_format.strip().lower())) is None:
        raise FootfallError(
            f"there is no log format {log_format!r}. Give one of {', '.join(sorted(names))}, or an Apache "
            "or nginx format string, in single quotes so that the shell leaves it alone."
        )
    return [format for format in FORMATS if format.name == name]
