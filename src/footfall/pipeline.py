"""The jobs, each from start to end. The command line and Python both call these."""

import dataclasses
import os
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from math import inf
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
from msgspec.structs import replace

from footfall.errors import FootfallError
from footfall.job import Job, cluster
from footfall.logs.forget import forget_lines
from footfall.logs.formats.catalogue import formats_for
from footfall.logs.intake import add_logs
from footfall.logs.sources import Source, find_sources
from footfall.migration import keeping_models, migrate
from footfall.models import expire_models, fit_models, forget_pages, with_own_rules
from footfall.progress import Progress
from footfall.report import DEFAULT_REPORT
from footfall.results import Result
from footfall.settings import DECLARATIONS, Settings, effects, given_values
from footfall.store.location import locate
from footfall.store.manifest import FORMAT_VERSION, Manifest, Rules
from footfall.store.selection import EVERYTHING, Selection
from footfall.store.writer import Store, writing
from footfall.visits.build import update_sessions

PathLike: TypeAlias = str | os.PathLike[str]
Logs: TypeAlias = PathLike | Iterable[PathLike]


def mine(
    logs: Logs = (),
    *more_logs: Logs,
    store: PathLike | None = None,
    report: PathLike | None = DEFAULT_REPORT,
    config: PathLike | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Result:
    """Find profiles, topics and rules in access logs, and write a report.

    Each log is a file, a folder, a pattern, "-" for standard input, or a list of these. Without a
    store, exactly these logs are analysed, in a temporary folder that goes with the result. With one,
    they are added to it and all that it holds is analysed. Logs and the store may be at s3:// addresses.
    `since`, `until`, `host` and `where` narrow the report and the result, and change nothing in a store.
    `report=None` writes no report. An `executor` runs the tasks in place of this process's threads.
    The options are the command line's, with underscores.
    """
    from footfall.report.page import check_destination

    given, sources = _checked([logs, *more_logs], options, config, executor)
    if not sources and store is None:
        raise FootfallError("name a log to read, or a store to analyse. To try a sample, run: footfall demo")
    if not sources and store is not None:
        Manifest.read(locate(store))
    if report is not None:
        check_destination(Path(report), [source.path for source in sources])
    scratch = None if store is not None else tempfile.TemporaryDirectory(prefix="footfall-")
    folder = locate(scratch.name if scratch else store or "")
    try:
        with _executor(given, executor) as workers, writing(folder) as open_store:
            job = _start(open_store, options, config, progress, workers)
            named, has_page_cache = given_values(options, config), open_store.manifest.topics is not None
            warnings = effects.idle_in_mine(named, job.settings, has_page_cache)
            warnings += [] if sources else effects.idle_without_logs(given_values(options))
            warnings += _update(open_store, sources, job)
            selection = _analyse(open_store, named, scratch is not None, job)
            standing = open_store.manifest.note_warnings("mine", warnings)
        result = _result(open_store, warnings, standing, selection, job, scratch)
        if report is not None:
            job.progress.step("Writing the report")
            result.write_report(report)
    except BaseException:
        if scratch:
            scratch.cleanup()
        raise
    return result


def ingest(
    logs: Logs = (),
    *more_logs: Logs,
    store: PathLike,
    config: PathLike | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Result:
    """Add logs to a store and build its sessions. Lines that it already holds are not added again."""
    given, sources = _checked([logs, *more_logs], options, config, executor)
    if not sources:
        raise FootfallError("name at least one log to read")
    with _executor(given, executor) as workers, writing(locate(store)) as open_store:
        job = _start(open_store, options, config, progress, workers)
        with keeping_models(open_store, job):
            warnings = effects.idle_in_ingest(given_values(options)) + _update(open_store, sources, job)
        standing = open_store.manifest.note_warnings("ingest", warnings)
    return _result(open_store, warnings, standing, Selection.of(job.settings, open_store.manifest), job)


def forget(
    *,
    store: PathLike,
    client: str | Sequence[str] | None = None,
    since: Any = None,
    until: Any = None,
    host: str | Sequence[str] | None = None,
    progress: Progress | None = None,
) -> int:
    """Remove the lines that match all that is given, and all that came of them. Returns how many."""
    selection = {"since": since, "until": until, "host": host}
    clients = [client] if isinstance(client, str) else list(client or ())
    if not clients and not any(selection.values()):
        raise FootfallError("say what to forget, with --client, --since, --until or --host")
    Manifest.read(locate(store))
    with writing(locate(store)) as open_store:
        job = _start(open_store, {}, None, progress)
        job.progress.step("Forgetting")
        settings = Settings.read(selection, None, open_store.manifest.settings)
        with keeping_models(open_store, job):
            count = forget_lines(open_store, clients, settings, job)
            if open_store.changed_from < inf:
                _update(open_store, [], job)
        if count:
            forget_pages(open_store)
    return count


def load(store: PathLike, *, config: PathLike | None = None, **options: Any) -> Result:
    """Open a store as it is, to query it or to assign new sessions to its profiles.

    `since`, `until`, `host` and `where` narrow the result, and `goals` stand in for the store's own.
    """
    manifest = Manifest.read(folder := locate(store))
    settings = Settings.read(options, config, manifest.settings)
    if selection := Selection.of(settings, manifest):
        selection = dataclasses.replace(selection, rules=Rules())  # the store's own hold only for all of it
    return Result(folder, manifest.warnings(), settings, selection)


def _checked(
    logs: Iterable[Logs], options: Mapping[str, Any], config: PathLike | None, executor: Executor | None
) -> tuple[Settings, list[Source]]:
    """Check all that can be checked before a store is touched."""
    given = Settings.read(options, config)
    formats_for(given.log_format)
    Selection.of(given, Manifest(format_version=FORMAT_VERSION))
    if given.scheduler and executor:
        raise FootfallError("give a scheduler or an executor, not both")
    lists = ([some] if isinstance(some, str | os.PathLike) else some for some in logs)
    return given, find_sources([os.fspath(path) for paths in lists for path in paths])


def _executor(settings: Settings, executor: Executor | None) -> AbstractContextManager[Executor | None]:
    return cluster(settings.scheduler) if settings.scheduler else nullcontext(executor)


def _start(
    store: Store,
    options: Mapping[str, Any],
    config: PathLike | None,
    progress: Progress | None,
    executor: Executor | None = None,
) -> Job:
    """Settle a run's settings, and bring the store to the current format."""
    settings = Settings.read(options, config, store.manifest.settings)
    store.manifest.settings = settings.to_remember()
    job = Job(settings, progress or Progress(), executor)
    migrate(store, job)
    return job


def _update(store: Store, sources: Sequence[Source], job: Job) -> list[str]:
    """Add logs, and rebuild the sessions that they or the settings change."""
    warnings, sites = add_logs(sources, store, job) if sources else [], store.manifest.sessions.sites
    if update_sessions(store, job):
        pa.default_memory_pool().release_unused()  # for NumPy, which allocates elsewhere
        expire_models(store, sites)
    return warnings


def _analyse(store: Store, named: Collection[str], is_temporary: bool, job: Job) -> Selection:
    """Fit the models, and return the selection through which they are read.

    A lasting store's models are of all that it holds, and a selection alone does not have them fitted again.
    """
    manifest, selection = store.manifest, Selection.of(job.settings, store.manifest)
    if is_temporary or not selection:
        if len(selection.sites) == 1:
            manifest.sessions.sites = replace(manifest.sessions.sites, unlabelled=selection.sites[0])
        fit_models(store, dataclasses.replace(selection, where=()), job)  # a condition may name a profile
        return with_own_rules(store, selection, job) if selection.where else selection
    has_model_options = any(DECLARATIONS[name].stage in ("topics", "profiles") for name in named)
    if has_model_options or not manifest.is_fresh(manifest.profiles):
        fit_models(store, EVERYTHING, job)
    return with_own_rules(store, selection, job)


def _result(
    store: Store,
    warnings: list[str],
    standing: set[str],
    selection: Selection,
    job: Job,
    scratch: object = None,
) -> Result:
    manifest = replace(store.manifest, rules=selection.rules or store.manifest.rules)
    result = Result(store.folder, warnings + manifest.warnings(), job.settings, selection, scratch)
    if selection and result.accounting.get("unselected") == sum(log.request_count for log in manifest.logs):
        hint = " Not every log records hosts." if selection.sites else ""
        where = " and meets --where" if selection.where else ""
        result.warnings.append(f"No request is within --since, --until and --host{where}.{hint}")
    for warning in result.warnings:
        (job.progress.remind if warning in standing else job.progress.warn)(warning)
    return result
