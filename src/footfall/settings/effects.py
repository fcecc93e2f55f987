"""Find the options that can have no effect in a run, so that the user is told."""

from collections.abc import Collection

from footfall.settings import DECLARATIONS, Settings

_MINING = ("topics", "profiles", "rules")


def idle_in_ingest(options: Collection[str]) -> list[str]:
    names = [name for name, setting in DECLARATIONS.items() if setting.stage in _MINING and name != "names"]
    return _warnings(options, {"in ingest, which only builds sessions": names})


def idle_without_logs(options: Collection[str]) -> list[str]:
    when = "when no log is named, since stored lines are not read again"
    return _warnings(options, {when: ["log_format", "time_format"]})


def idle_in_mine(given: Collection[str], settings: Settings, has_page_cache: bool) -> list[str]:
    idle = {}
    if not settings.site and not has_page_cache:
        idle["without --site"] = ["topics", "topic_method", "terms", "max_pages"]
    if "://" not in (settings.site or ""):
        idle["unless --site is an address"] = ["fetch_rate"]
    idle[f"with --method {settings.method}"] = {
        "auto": ["membership", "fuzzifier", "trim", "starts", "medoid_update"],
        "fcmdd": ["trim"],
        "fctmdd": ["membership"],
    }[settings.method]
    if settings.rules == "none":
        idle["with --rules none"] = ["min_support", "min_confidence"]
    return _warnings(given, idle)


def _warnings(given: Collection[str], idle: dict[str, list[str]]) -> list[str]:
    return [
        f"--{name.replace('_', '-')} has no effect {when}."
        for when, names in idle.items()
        for name in names
        if name in given
    ]
