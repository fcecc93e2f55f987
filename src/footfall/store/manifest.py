"""The manifest: the one file that says what a store holds."""

import json
from dataclasses import dataclass, field
from typing import Any

from footfall.errors import FootfallError
from footfall.store import location
from footfall.store.location import Location

FORMAT_VERSION = 1
MANIFEST = "footfall.json"
DATA = "data"


@dataclass
class Log:
    """One log file as it was read. Times are microseconds since 1970, in UTC."""

    file: str
    number: int  # its requests have this in the column `log`
    formats: list[str] = field(default_factory=list)
    rejects: list[str] = field(default_factory=list)  # Parquet files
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
class Stretch:
    """The requests from `start` up to `end`, and the visits that were found in them."""

    start: int
    end: int
    settled: int  # requests that come or go from this time on change nothing here
    earliest: int
    latest: int
    rows: int
    files: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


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
    stretches: list[Stretch] = field(default_factory=list)
    stages: dict[str, Stage] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    # By a log's opening, the files that list its forgotten lines, so that adding it again brings none back.
    forgotten: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Location) -> "Manifest":
        path = location.inside(folder, MANIFEST)
        try:
            content = json.loads(location.read(path))
            if content["format_version"] > FORMAT_VERSION:
                raise FootfallError(
                    f"the store {folder} has format {content['format_version']}, and this release "
                    f"reads formats up to {FORMAT_VERSION}. Upgrade footfall."
                )
            logs = [Log(**log) for log in content["logs"]]
            stages = {name: Stage(**stage) for name, stage in content["stages"].items()}
            stretches = [Stretch(**it) for it in content["stretches"]]
            return cls(logs, stretches, stages, content["settings"], content["forgotten"])
        except (FileNotFoundError, NotADirectoryError):
            raise FootfallError(
                f"there is no store at {folder}. Make one with: footfall ingest LOG --store {folder}"
            ) from None
        except OSError as error:
            raise FootfallError(f"cannot read the store {folder}: {error.strerror or error}") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise FootfallError(
                f"{path} is damaged or is no store's manifest. Restore it, or use another folder."
            ) from None

    def to_json(self, run: str = "") -> bytes:
        usual = vars(Log("", -1))  # left out, since there can be very many logs
        logs = [{name: it for name, it in vars(log).items() if it != usual[name]} for log in self.logs]
        content = {"format_version": FORMAT_VERSION, "run": run, **vars(self), "logs": logs}
        return json.dumps(content, default=vars, separators=(",", ":")).encode()

    def tables(self) -> dict[str, list[str]]:
        """The Parquet files of each stored table."""
        tables = {name: files for stage in self.stages.values() for name, files in stage.tables.items()}
        for stretch in self.stretches:
            for name, file in stretch.files.items():
                tables.setdefault(name, []).append(file)
        tables["rejects"] = [file for log in self.logs for file in log.rejects]
        tables["forgotten"] = [file for files in self.forgotten.values() for file in files]
        return tables

    def sort_logs(self) -> None:
        """Requests with the same time count in this order."""
        self.logs.sort(key=lambda it: (it.earliest or 0, it.file, it.opening))

    def files(self) -> set[str]:
        return {file for files in self.tables().values() for file in files}

    def warnings(self) -> list[str]:
        sources: list[Log | Stage] = [*self.logs, *self.stages.values()]
        return list(dict.fromkeys(warning for source in sources for warning in source.warnings))
