"""Write the report: one HTML file that needs no network, or a digest, as the file's name says."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from footfall.atomic import write_atomically
from footfall.errors import FootfallError
from footfall.report import digest
from footfall.report.markup import scripts, template
from footfall.version import __version__

STANDARD_OUTPUT = Path("-")
_DIGESTS = {".md": digest.as_markdown, ".txt": digest.as_text, ".json": digest.as_json}
_LARGEST, _SHORT_ADDRESS = 4_400_000, 80  # bytes of a report, past which addresses keep so many characters


def check_destination(path: Path, logs: Sequence[str] = ()) -> None:
    """Refuse, before any long work, a report that could not be written or would destroy something."""
    if path == STANDARD_OUTPUT:
        return
    if path.is_dir():
        raise FootfallError(f"{path} is a folder. Name a file for the report, such as {path / 'report.html'}")
    if not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise FootfallError(f"cannot write the report {path}: its folder is missing or read-only")
    if path.is_file() and path.stat().st_size:
        is_digest = path.suffix.lower() in _DIGESTS
        with path.open("rb") as file:
            is_report = re.match(digest.OPENING if is_digest else b"<", file.read(1024).lstrip())
        is_log = any(Path(log).resolve() == path.resolve() for log in logs)
        if not is_report and (is_log or path.suffix.lower() not in (".html", ".htm")):
            kind = "digest of footfall's" if is_digest else "HTML file"
            raise FootfallError(f"the report would overwrite {path}, which is no {kind}. Name another.")


def write_report(content: Mapping[str, Any], path: Path) -> None:
    if path == STANDARD_OUTPUT:
        sys.stdout.write(digest.as_text(digest.digest(content)))
        return
    written = _DIGESTS.get(path.suffix.lower())
    try:
        write_atomically(path, written(digest.digest(content)) if written else _html(content))
    except OSError as error:
        raise FootfallError(f"cannot write the report {path}: {error.strerror}") from None


def _html(content: Mapping[str, Any]) -> str:
    context = {"version": __version__, "scripts": scripts(), **content}
    page = template("report.html").render(context)
    return page if len(page.encode()) <= _LARGEST else template("report.html", _SHORT_ADDRESS).render(context)
