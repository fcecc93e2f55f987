"""The manifest: the one file that says what a store holds."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from footfall.errors import FootfallError

FORMAT_VERSION = 1
MANIFEST = "footfall.json"
DATA = "data"


@dataclass
class Log:
    """One log file as it was read. Times are microseconds since 1970, in UTC."""

    file: str
    formats: list[str] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)  # Parquet files, in line order
    rejects: list[str] = field(default_factory=list)
    request_count: int = 0
    reject_count: int = 0
    skipped_count: int = 0  # blank lines, headers and comments
    earliest: int | None = None
    latest: int | None = None
    opening: str = ""  # a digest of the first request's line
    options: dict[str, Any] = field(default_factory=dict)  # the settings that it was read with
    signatures: list[str] = field(default_factory=list)  # files that need not be read again
    unfinished: bool = False  # the last line had no line end
    warnings: list[str] = field(default_factory=list)

    @property
    def line_count(self) -> int:
        return self.request_count + self.reject_count + self.skipped_count


@dataclass
class Stage:
    """What one stage derived."""

    tables: dict[str, list[str]] = field(default_factory=dict)  # each table's Parquet files
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    inputs: str = ""  # a digest of all that it depends on


@dataclass
class Manifest:
    logs: list[Log] = field(default_factory=list)
    stages: dict[str, Stage] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    # By a log's opening, the files that list its forgotten lines, so that adding it again brings none back.
    forgotten: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise FootfallError(
                    f"the store {folder} has format {content['format_version']}, and this release "
                    f"reads formats up to {FORMAT_VERSION}. Upgrade footfall."
                )
            logs = [Log(**log) for log in content["logs"]]
            stages = {name: Stage(**stage) for name, stage in content["stages"].items()}
            return cls(logs, stages, content["settings"], content["forgotten"])
        except (FileNotFoundError, NotADirectoryError):
            raise FootfallError(
                f"there is no store at {folder}. Make one with: footfall ingest LOG --store {folder}"
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise FootfallError(
                f"{path} is damaged or is no store's manifest. Restore it, or use another folder."
            ) from None

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1)

    def tables(self) -> dict[str, list[str]]:
        """The Parquet files of each stored table."""
        tables = {name: files for stage in self.stages.values() for name, files in stage.tables.items()}
        tables["parsed"] = [file for log in self.logs for file in log.requests]
        tables["rejects"] = [file for log in self.logs for file in log.rejects]
        tables["forgotten"] = [file for files in self.forgotten.values() for file in files]
        return tables

    def warnings(self) -> list[str]:
        sources: list[Log | Stage] = [*self.logs, *self.stages.values()]
        return list(dict.fromkeys(warning for source in sources for warning in source.warnings))
