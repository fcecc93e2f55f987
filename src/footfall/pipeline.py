"""The jobs, each from start to end. The command line and Python both call these."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from footfall.errors import FootfallError
from footfall.job import Job
from footfall.logs.formats.catalogue import formats_for
from footfall.logs.intake import add_logs
from footfall.logs.sources import Source, find_sources
from footfall.progress import Progress
from footfall.report import DEFAULT_REPORT
from footfall.results import Result
from footfall.settings import Settings
from footfall.store.manifest import Manifest
from footfall.store.schema import CACHE, MODEL
from footfall.store.writer import Store, writing
from footfall.visits.build import build_visits, inputs_digest
from footfall.visits.forgetting import forget_pages, forget_requests
from footfall.visits.people import people_of

PathLike: TypeAlias = str | os.PathLike[str]
Logs: TypeAlias = PathLike | Iterable[PathLike]


def mine(
    logs: Logs = (),
    *more_logs: Logs,
    store: PathLike | None = None,
    report: PathLike | None = DEFAULT_REPORT,
    config: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Find profiles, topics and rules in access logs, and write a report.

    Each log is a file, a folder, a pattern, "-" for standard input, or a list of these. Without a
    store, exactly these logs are analysed, in a temporary folder that goes with the result. With one,
    they are added to it and all that it holds is analysed. `report=None` writes no report. The
    options are the command line's, with underscores.
    """
    from footfall.report.page import check_destination, write_report

    sources = _sources([logs, *more_logs], options, config)
    if not sources and store is None:
        raise FootfallError("name a log to read, or a store to analyse. To try a sample, run: footfall demo")
    if not sources and store is not None:
        Manifest.read(Path(store))
    if report is not None:
        check_destination(Path(report), [it.path for it in sources])
    scratch = None if store is not None else tempfile.TemporaryDirectory(prefix="footfall-")
    folder = Path(scratch.name if scratch else store or "")
    try:
        with writing(folder) as open_store:
            job = _job(open_store, options, config, progress)
            warnings = _update(open_store, sources, job)
            _analyse(open_store, job)
        result = _result(open_store, warnings, job, scratch)
        if report is not None:
            job.progress.step("Writing the report")
            result.report = write_report(folder, open_store.manifest, result.warnings, Path(report))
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
    **options: Any,
) -> Result:
    """Add logs to a store and build its sessions. Lines that it already holds are not added again."""
    sources = _sources([logs, *more_logs], options, config)
    if not sources:
        raise FootfallError("name at least one log to read")
    with writing(Path(store)) as open_store:
        job = _job(open_store, options, config, progress)
        warnings = _update(open_store, sources, job)
    return _result(open_store, warnings, job)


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
    Manifest.read(Path(store))
    with writing(Path(store)) as open_store:
        job = _job(open_store, {}, None, progress)
        job.progress.step("Forgetting")
        count = forget_requests(
            open_store, clients, Settings.read(selection, None, open_store.manifest.settings)
        )
        if count:
            _update(open_store, [], job)
            forget_pages(open_store)
    return count


def load(store: PathLike) -> Result:
    """Open a store as it is, to query it or to assign new sessions to its profiles."""
    manifest = Manifest.read(Path(store))
    return Result(Path(store), manifest, manifest.warnings())


def _sources(logs: Iterable[Logs], options: Mapping[str, Any], config: PathLike | None) -> list[Source]:
    """Checks all that can be checked before a store is touched."""
    formats_for(Settings.read(options, config).log_format)
    lists = ([it] if isinstance(it, str | os.PathLike) else it for it in logs)
    return find_sources([os.fspath(path) for paths in lists for path in paths])


def _job(store: Store, options: Mapping[str, Any], config: PathLike | None, progress: Progress | None) -> Job:
    settings = Settings.read(options, config, store.manifest.settings)
    store.manifest.settings = settings.to_remember()
    return Job(settings, progress or Progress())


def _update(store: Store, sources: Sequence[Source], job: Job) -> list[str]:
    """Add logs, and rebuild the visits if anything that they depend on has changed."""
    warnings = add_logs(sources, store, job) if sources else []
    stages = store.manifest.stages
    if "visits" not in stages or stages["visits"].inputs != inputs_digest(store, job.settings):
        stages["visits"] = build_visits(store, job)
        pa.default_memory_pool().release_unused()  # for NumPy, which allocates elsewhere
        for stale in (it for name, it in stages.items() if name != "visits"):
            stale.tables = {name: files for name, files in stale.tables.items() if name in (MODEL, CACHE)}
            stale.warnings, stale.inputs = [], ""
    return warnings


def _analyse(store: Store, job: Job) -> None:
    """Each stage may use those before it. Topics are found from the cache if no site is named."""
    from footfall.profiles.build import build_profiles
    from footfall.recommend.build import build_recommender
    from footfall.rules.build import build_rules

    stages, people = store.manifest.stages, people_of(store)
    if job.settings.site or "topics" in stages:
        from footfall.topics.build import build_topics

        stages["topics"] = build_topics(store, people, job)
    stages["profiles"] = build_profiles(store, people, job)
    stages["rules"] = build_rules(store, people, job)
    stages["recommend"] = build_recommender(store, people, job)


def _result(store: Store, warnings: list[str], job: Job, scratch: object = None) -> Result:
    result = Result(store.folder, store.manifest, warnings + store.manifest.warnings(), scratch)
    for warning in result.warnings:
        job.progress.warn(warning)
    return result
