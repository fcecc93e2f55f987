"""Add logs to a store: read them, say what was wrong with them, and keep what is new."""

import json
from collections.abc import Iterator, Sequence

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.job import Job
from footfall.logs import rereading
from footfall.logs.formats.catalogue import formats_for
from footfall.logs.formats.custom import CustomFormat
from footfall.logs.formats.names import missing
from footfall.logs.formats.objects import infer_keys
from footfall.logs.formats.tables import column_meanings, header_rows
from footfall.logs.notices import Problem, new_warnings
from footfall.logs.overlap import add_without_repeats
from footfall.logs.parsing.parser import CUT, ERROR_LOG
from footfall.logs.reader import read_sources
from footfall.logs.segments import Reading, Reject
from footfall.logs.sources import UNREADABLE, Refusal, Source
from footfall.logs.tombstones import keep_forgotten
from footfall.settings import Settings
from footfall.store.manifest import digest_of
from footfall.store.writer import Store
from footfall.terminal import counted, printable
from footfall.version import __version__

_NOTABLE_REJECTS = 0.01  # of a file's lines
_EMPTY = "empty"


def add_logs(sources: Sequence[Source], store: Store, job: Job) -> list[str]:
    """Add the logs, and return the warnings about files that the store has not yet given."""
    manifest, options = store.manifest, job.settings.of("logs")
    known = {name for log in manifest.logs if log.options == options for name in log.signatures}
    unknown = [source for source in sources if source.signature not in known]
    readings, problems = _read(unknown, len(unknown) < len(sources), store, job)

    reread = rereading.continued(list(readings.values()), manifest.logs)
    replaced = {log.number for logs in reread.values() for log in logs}
    stored = [log for log in manifest.logs if log.number not in replaced]
    for part, whole in rereading.parts([reading.log for reading in readings.values()], stored, store, job):
        if part.number in readings and part.number not in reread:
            reason = f"it is part of {whole.file}, which was read with other options. Read all of that again."
            problems.append(_skipped(readings.pop(part.number).source, "part", reason, job.settings))
        elif whole.number in readings and not part.forgotten:
            reread.setdefault(whole.number, []).append(part)
    flaws = {number: list(_flaws(reading, job.settings)) for number, reading in readings.items()}
    logs = [reading.log for reading in readings.values()]
    zoneless = {number for number, reading in readings.items() if reading.zoneless}
    forgotten = keep_forgotten(logs, reread, zoneless, store, job)
    add_without_repeats(logs, reread, zoneless, store, job)

    problems += [flaw for log in manifest.logs for flaw in flaws.get(log.number, ())]
    if len(sources) == 1 and sources[0].named:  # whoever names one empty file needs no telling
        problems = [problem for problem in problems if problem.kind != _EMPTY]
    warnings = [f"Left out {counted(forgotten, 'line')} that the store has forgotten."] if forgotten else []
    return warnings + new_warnings(problems, unknown, manifest)


def _read(
    sources: Sequence[Source], has_known_log: bool, store: Store, job: Job
) -> tuple[dict[int, Reading], list[Problem]]:
    """The logs among the sources, by their numbers, and why each other is skipped. Fails if none is a log."""
    problems, fresh = _sift(sources, store, job.settings)
    if not has_known_log and not fresh:  # they are read again, to say what is wrong with them
        problems = [problem for problem in problems if problem.source.refusal]
        fresh = [source for source in sources if not source.refusal]
    job.progress.step("Reading logs")
    readings = {}
    for reading in read_sources(fresh, store.manifest.logs, store, job):
        if problem := _reason_to_skip(reading, job.settings):
            problems.append(problem)
        else:
            reading.log.signatures = [reading.source.signature] if reading.source.signature else []
            readings[reading.log.number] = reading
    has_log = has_known_log or any(reading.log.request_count for reading in readings.values())
    is_quiet_night = bool(store.manifest.logs) and any(problem.kind == _EMPTY for problem in problems)
    errors = [problem for problem in problems if problem.error]
    if errors and not has_log and not is_quiet_night:
        raise FootfallError(min(errors, key=lambda problem: problem.kind == ERROR_LOG).error)
    return readings, problems


def _sift(sources: Sequence[Source], store: Store, settings: Settings) -> tuple[list[Problem], list[Source]]:
    """The problems of the sources that are skipped without being read, and the other sources."""
    kinds = {name: notice.kind for notice in store.manifest.notices for name in notice.fingerprints}
    problems, fresh = [], []
    for source in sources:
        if source.refusal:
            problems.append(_refused(source, source.refusal, settings))
        elif (fingerprint := _fingerprint(source, settings)) in kinds:
            problems.append(Problem(source, kinds[fingerprint], "", fingerprint=fingerprint))
        else:
            fresh.append(source)
    return problems, fresh


def _fingerprint(source: Source, settings: Settings) -> str:
    """What must change for a skipped file to be read again: the file, the options or the release."""
    return digest_of(source.signature, settings.of("logs"), __version__) if source.signature else ""


def _skipped(source: Source, kind: str, reason: str, settings: Settings, error: str = "") -> Problem:
    fingerprint = "" if kind in (UNREADABLE, _EMPTY) else _fingerprint(source, settings)
    return Problem(source, kind, f"skipped {source.name}: {reason}", error, fingerprint)


def _refused(source: Source, refusal: Refusal, settings: Settings) -> Problem:
    reason = f"it cannot be read: {refusal.reason}." if refusal.kind == UNREADABLE else refusal.reason
    return _skipped(source, refusal.kind, reason, settings, str(refusal))


def _reason_to_skip(reading: Reading, settings: Settings) -> Problem | None:
    source, log, first = reading.source, reading.log, reading.first_reject
    if reading.refusal:
        return _refused(source, reading.refusal, settings)
    if not log.line_count and not reading.damage:
        return _skipped(source, _EMPTY, "it is empty.", settings)
    if first is None or log.request_count or _has_only_a_cut(reading):
        return None
    advice = _advice(first, settings)
    error = (
        f"{log.file} is no access log that footfall can read. Line {first.line}:\n"
        f"  {printable(first.text, 200)}\n{advice}"
    )
    if first.reason == ERROR_LOG:
        return _skipped(source, ERROR_LOG, "it is an error log.", settings, error)
    return _skipped(
        source, "foreign", f"it is no access log that footfall can read. {advice}", settings, error
    )


def _has_only_a_cut(reading: Reading) -> bool:
    """Whether the one rejected line is the last, which was still being written."""
    log, first = reading.log, reading.first_reject
    return log.unfinished and first is not None and (first.line, first.reason) == (log.line_count, CUT)


def _advice(first: Reject, settings: Settings) -> str:
    """What is wrong with the first line of a file that has no request, and what to try."""
    if first.reason == ERROR_LOG:
        return "That is a line of an error log. Name the access log instead."
    if first.text.startswith("PK\x03\x04"):
        return "That is a zip archive or a spreadsheet. Unpack it, or save it as CSV."
    if first.text.strip() in ("[", "{") or first.text.startswith("[{"):
        return "JSON logs need one object on each line. For an array, try: jq -c '.[]' FILE"
    if first.reason.startswith("its time"):
        return f"The time in line {first.line} cannot be read. Describe it with --time-format."
    if settings.log_format:
        format, *_ = formats_for(settings.log_format)
        variable = format.misfit(first.text) if isinstance(format, CustomFormat) else None
        place = (
            f" at {variable}" if variable else "" if "--log-format" in first.reason else f": {first.reason}"
        )
        return (
            f"It does not fit --log-format{place}. Check that, or leave it out to have the format detected."
        )
    for _, names in header_rows(first.text):
        if lacks := missing(column_meanings(names)):
            return f"Its header has no column for the {' or the '.join(lacks)}."
    if _is_json(first.text) and (lacks := missing(infer_keys(pa.array([first.text])))):
        return f"It has no known key for the {' or the '.join(lacks)}. Describe it with --log-format."
    return (
        f"Line {first.line} was rejected because {first.reason}. "
        "If it is an access log, describe it with --log-format."
    )


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _flaws(reading: Reading, settings: Settings) -> Iterator[Problem]:
    """What is wrong with a log that is kept."""
    source, log, first = reading.source, reading.log, reading.first_reject
    if reading.damage:
        warning = (
            f"{log.file} is {reading.damage}, so its numbers are incomplete: "
            f"only {counted(log.request_count, 'request')} could be read."
        )
        yield Problem(source, "damage", warning, subject=f"{source.name} {log.checksum}")
    elif first and log.reject_count > _NOTABLE_REJECTS * log.line_count:
        kind = "most rejects" if log.reject_count > log.request_count else "some rejects"
        yield Problem(
            source,
            "cut" if _has_only_a_cut(reading) else kind,
            f"{log.reject_count:,} of the {log.line_count:,} lines of {log.file} were rejected, "
            f"line {first.line:,} first, because {first.reason}. They are in the table `rejects`.",
        )
    if reading.zoneless and not settings.timezone:
        warning = f"Times in {log.file} state no zone, and were read as UTC. If local, give --timezone."
        yield Problem(source, "zone", warning, subject=" ".join(log.formats))
    if log.request_count and not reading.has_status:
        warning = f"No status was found in {log.file}, so its errors and redirects cannot be told from pages."
        yield Problem(source, "status", warning)
