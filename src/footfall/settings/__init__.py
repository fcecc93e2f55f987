"""Every setting, declared once for the command line, the config file and Python."""

import difflib
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from footfall.errors import FootfallError
from footfall.settings import values

MEMORY_LIMIT = 2 << 30
END_OF_TIME = 1 << 62  # in microseconds since 1970
METHODS = ("auto", "fcmdd", "fctmdd")
MEMBERSHIPS = ("fuzzy", "softmax", "possibilistic", "exponential")


@dataclass(frozen=True)
class Declaration:
    """How one setting is read and described."""

    stage: str  # logs, visits, goals, selection, topics, profiles, rules or machine
    parse: Callable[[Any], Any]
    metavar: str | None  # None for a table, which the command line cannot give
    help: str
    repeats: bool = False
    remembered: bool = False  # a store keeps it until another value is given


def _setting(default: Any, *declaration: Any, **flags: Any) -> Any:
    metadata = {"declaration": Declaration(*declaration, **flags)}
    return field(default_factory=lambda: default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """Checked values. Build one with `Settings.read`."""

    # fmt: off
    log_format: str | None = _setting(
        None, "logs", values.text, "FORMAT",
        "an Apache LogFormat or nginx log_format string, or a format's name (default: detected)")
    time_format: str | None = _setting(
        None, "logs", values.text, "PATTERN",
        "a strptime pattern for the log's times, such as '%d/%m/%Y %H:%M' (default: detected)")
    timezone: str | None = _setting(
        None, "logs", values.timezone, "ZONE",
        "the site's zone, such as Europe/Paris, for times that state none (default: UTC) and for dates "
        "and rules (default: as logged)", remembered=True)

    session_gap: float = _setting(
        1800.0, "visits", values.duration, "TIME",
        "a longer pause starts a new session: 90s, 45m, 2h or bare minutes (default: 30m)", remembered=True)
    trusted_proxy: tuple[str, ...] = _setting(
        (), "visits", values.each(values.network), "CIDR",
        "a proxy whose X-Forwarded-For is believed, besides private ranges and Cloudflare",
        repeats=True, remembered=True)
    ignore: tuple[str, ...] = _setting(
        (), "visits", values.each(values.path_pattern), "PATTERN",
        "paths or queries that are no pages, such as '/internal/*' or '/*?preview=*'",
        repeats=True, remembered=True)
    page: tuple[str, ...] = _setting(
        (), "visits", values.each(values.path_pattern), "PATTERN",
        "paths that are pages whatever their name or type, such as '/api/*'", repeats=True, remembered=True)
    robot: tuple[str, ...] = _setting(
        (), "visits", values.each(values.visitor_rule), "RULE",
        "count these visitors as robots: an address, a range, agent:PATTERN or referrer:PATTERN",
        repeats=True, remembered=True)
    person: tuple[str, ...] = _setting(
        (), "visits", values.each(values.visitor_rule), "RULE",
        "count these visitors as people, even if --robot names them", repeats=True, remembered=True)
    geoip: tuple[str, ...] = _setting(
        (), "visits", values.each(values.file), "FILE",
        "a database of countries or of network owners (ASN) in MaxMind's format, such as GeoLite2-ASN.mmdb",
        repeats=True, remembered=True)
    aliases: Mapping[str, str] = _setting(
        {}, "visits", values.aliases, None,
        "other names of a page, each with the name to use", remembered=True)
    parameters: Mapping[str, bool] = _setting(
        {}, "visits", values.table(values.boolean), None,
        "query parameters that do (true) or do not (false) select a page (default: learned)", remembered=True)

    goal: tuple[str, ...] = _setting(
        (), "goals", values.each(values.goal), "NAME=STEP",
        "add a goal, such as signup=/thanks* or 'contact=POST /contact'; NAME= removes it", repeats=True)
    goals: Mapping[str, str] = _setting(
        {}, "goals", values.table(values.step), None, "each goal's name, with its step", remembered=True)
    funnels: Mapping[str, tuple[str, ...]] = _setting(
        {}, "goals", values.table(values.steps), None,
        "each funnel's name, with its list of steps or goals", remembered=True)

    since: str | None = _setting(
        None, "selection", values.moment, "DATE",
        "only requests from this date or time on, such as 2026-03-01, 2026-03-01T09:00, 7d, yesterday, "
        "last-week or last-month")
    until: str | None = _setting(
        None, "selection", values.moment, "DATE",
        "only requests before this time, or up to the end of this date, week or month")
    host: tuple[str, ...] = _setting(
        (), "selection", values.each(values.host), "NAME", "only requests for this host", repeats=True)
    where: tuple[str, ...] = _setting(
        (), "selection", values.conditions, "NAME=VALUE",
        "only visits that meet this, such as device=mobile, channel!=direct, 'page=/blog/*' or goal=signup",
        repeats=True)

    site: str | None = _setting(
        None, "topics", values.place, "DIR|URL", "the site's files or its address, for topics")
    topics: int | None = _setting(
        None, "topics", values.whole(1, 200), "N", "how many topics (default: found from the data)")
    topic_method: str = _setting(
        "auto", "topics", values.one_of(("auto", "published")), "auto|published",
        "published also compares counts and terms, in the table topic_comparison (default: auto)")
    terms: str = _setting(
        "words", "topics", values.one_of(("words", "ngrams")), "words|ngrams",
        "what pages are compared by (default: words)")
    max_pages: int | None = _setting(
        None, "topics", values.whole(1, 1_000_000), "N",
        "read the most viewed pages only (default: 2,000 from an address, 100,000 from a folder)")
    fetch_rate: float = _setting(
        10.0, "topics", values.number(0.02, 1000), "N", "requests to the site each second (default: 10)")

    method: str = _setting(
        "auto", "profiles", values.one_of(METHODS), "|".join(METHODS),
        "fcmdd and fctmdd are the methods as published (default: auto)")
    profiles: int | None = _setting(
        None, "profiles", values.whole(1, 200), "N", "how many profiles (default: found from the data)")
    seed: int = _setting(
        0, "profiles", values.whole(0, 2**32 - 1), "N", "the same seed gives the same result (default: 0)")
    membership: str = _setting(
        "fuzzy", "profiles", values.one_of(MEMBERSHIPS), "MODEL",
        f"for fcmdd, the membership model: {', '.join(MEMBERSHIPS)} (default: fuzzy)")
    fuzzifier: float = _setting(
        1.5, "profiles", values.number(1.01, 10), "M", "for fcmdd and fctmdd, the exponent m (default: 1.5)")
    trim: float = _setting(
        0.1, "profiles", values.number(0, 0.9), "SHARE",
        "for fctmdd, the share of sessions left out of the fit (default: 0.1)")
    starts: int = _setting(
        5, "profiles", values.whole(1, 1000), "N", "for fcmdd and fctmdd, random starts (default: 5)")
    medoid_update: str = _setting(
        "auto", "profiles", values.one_of(("auto", "exact", "linear")), "auto|exact|linear",
        "for fcmdd and fctmdd (default: exact up to 2,000 distinct sessions)")
    names: Mapping[str, str] = _setting(
        {}, "profiles", values.table(values.text), None,
        "a profile's number or found name, with the name to show", remembered=True)

    rules: str = _setting(
        "auto", "rules", values.one_of(("auto", "plain", "none")), "auto|plain|none",
        "plain gives every rule, unpruned, as published (default: auto)")
    min_support: float | None = _setting(
        None, "rules", values.number(1e-06, 1), "SHARE",
        "of requests or sessions, such as 0.01 (default: automatic)")
    min_confidence: float | None = _setting(
        None, "rules", values.number(0, 1), "SHARE", "such as 0.5 (default: 0.2, or 0.5 for plain rules)")

    threads: int | None = _setting(
        None, "machine", values.whole(1, 1024), "N", "how many cores to use (default: all)")
    memory_limit: int = _setting(
        MEMORY_LIMIT, "machine", values.size, "SIZE",
        "the memory to keep within, such as 4GiB (default: 2GiB)")
    scheduler: str | None = _setting(
        None, "machine", values.endpoint, "ADDRESS",
        "a Dask scheduler to run on, such as tcp://10.0.0.5:8786")
    # fmt: on

    @classmethod
    def read(
        cls,
        options: Mapping[str, Any],
        config: str | os.PathLike[str] | None = None,
        remembered: Mapping[str, Any] | None = None,
    ) -> "Settings":
        """Options win over the config file, and that over what a store remembers."""
        settings = cls(**{**(remembered or {}), **given_values(options, config)})
        goals = {**settings.goals, **dict(goal.split("=", 1) for goal in settings.goal)}
        return replace(settings, goals={name: step for name, step in goals.items() if step})

    def of(self, *stages: str) -> dict[str, Any]:
        """The values that the given stages depend on, less those that are not set."""
        names = (name for name, setting in DECLARATIONS.items() if setting.stage in stages)
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def to_remember(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, setting in DECLARATIONS.items() if setting.remembered}

    @property
    def thread_count(self) -> int:
        if self.threads:
            return self.threads
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


DECLARATIONS: dict[str, Declaration] = {
    setting.name: setting.metadata["declaration"] for setting in fields(Settings)
}


def given_values(options: Mapping[str, Any], config: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """The checked value of each setting that the options or the config file give."""
    return (_checked(_read_config(Path(config)), f"{config}: ") if config else {}) | _checked(options, "")


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise FootfallError(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise FootfallError(f"{path} is not UTF-8, as TOML must be. Save it in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise FootfallError(f"{path} is not valid TOML: {error}") from None


def _checked(given: Mapping[str, Any], where: str) -> dict[str, Any]:
    checked = {}
    for key, value in given.items():
        name = key.replace("-", "_")
        if name not in DECLARATIONS:
            near = difflib.get_close_matches(name.lower(), DECLARATIONS, 1)
            hint = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(DECLARATIONS)}."
            raise FootfallError(f"{where}there is no setting {key!r}. {hint}")
        if value is not None:
            try:
                checked[name] = DECLARATIONS[name].parse(value)
            except ValueError as error:
                shown = name.replace("_", "-")
                raise FootfallError(f"{where}{shown} cannot be {value!r}: {error}") from None
    return checked
