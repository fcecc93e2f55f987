"""The manifest: typed records of what a store holds, in three layers.

Requests are kept as parsed, sessions derive from requests, and models derive from sessions.
Times are microseconds since 1970, in UTC. Files are named as they are in the store's data folder.
"""

import hashlib
import re
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field

from footfall.errors import FootfallError
from footfall.store import format1, location
from footfall.store.location import Location

FORMAT_VERSION = 2
MANIFEST = "footfall.json"
DATA = "data"
PROFILE_MODEL = "profile_model"  # the table of fitted profiles, with a row for each page
PAGE_CACHE = "page_cache"  # the table of fetched pages
RESTORE = (
    "Restore the whole folder from one backup, since a manifest fits only the data files of its own time, "
    "or read the logs into a new store."
)


class Record(Struct, omit_defaults=True, kw_only=True):
    """A part of the manifest. Defaults are not written, so a field with one can be added in any release."""


class Log(Record):
    """One log file as it was read."""

    file: str
    number: int  # its requests have this in the column `log`
    formats: list[str] = []
    rejects: list[str] = []  # data files
    forgotten: list[str] = []  # the tombstone files that say which of its lines were forgotten
    request_count: int = 0
    reject_count: int = 0
    skipped_count: int = 0  # blank lines, headers and comments
    earliest: int | None = None
    latest: int | None = None
    opening: str = ""  # a digest of the first request's line
    closing: str = ""  # and of the last one's
    head: int = 0  # the CRC-32 of the first line after any header
    text_size: int = 0  # the bytes of its whole lines, once unpacked
    checksum: int = 0  # their CRC-32
    options: dict[str, Any] = {}  # the settings that it was read with
    signatures: list[str] = []  # of the files that need not be read again
    unfinished: bool = False  # the last line had no line end

    @property
    def line_count(self) -> int:
        return self.request_count + self.reject_count + self.skipped_count

    @property
    def span(self) -> tuple[int, int]:
        return self.earliest or 0, self.latest or 0

    def add_requests(self, count: int, earliest: int, latest: int) -> None:
        if count and self.request_count:
            earliest, latest = min(earliest, self.span[0]), max(latest, self.span[1])
        if count:
            self.request_count, self.earliest, self.latest = self.request_count + count, earliest, latest


class Notice(Record):
    """A warning about a file and its rotations that has been given, and is not given again."""

    subject: str
    kind: str
    fingerprints: list[str] = []  # of the files that were skipped for it, and need not be read again


class Tombstones(Record):
    """A data file with the time and hash of forgotten lines, which keeps them out of logs that come later."""

    file: str
    earliest: int
    latest: int
    opening: str | None = None  # of their log, if format 1 wrote them: it kept line numbers, and no hashes


class ForgottenClients(Record):
    """Clients whose requests of this period stay out, also those that the store has not yet seen."""

    hashes: dict[int, list[int]]  # by the prefix length of a range, and under -1 for whole names
    start: int
    end: int
    hosts: list[str] = []


class Counts(Record):
    """Totals of the session layer, for one partition or for all."""

    kinds: dict[str, int] = {}  # requests of each kind
    people: int = 0  # sessions, counted in the partition where they begin
    robots: int = 0
    sites: dict[str, int] = {}  # people's sessions on each site, with "" for the default one
    other_site_views: int = 0  # people's page views of other sites than the default one
    hidden_views: list[int] = []  # page views whose visitor is known, and then those hidden by each cause
    clients: int = 0
    masked_clients: int = 0
    page_requests: int = 0
    hosted_requests: int = 0  # those of them that name a site
    agentless_page_requests: int = 0
    overwritten_page_requests: int = 0  # those that have a CDN's agent in place of the visitor's


class Series(Record):
    """What the requests of a log file and its rotations show of their site."""

    earliest: int
    latest: int
    referrers: dict[str, int] = {}  # how many visitors showed each referring site to be this one
    popular_pages: int = 0  # that several clients were sent
    compared_pages: int = 0  # the popular pages, or all if those are few
    shared_pages: dict[str, int] = {}  # how many of them each other series served too


class Partition(Record):
    """The requests from `start` up to `end`, and the part of the session layer that derives from them."""

    start: int
    end: int
    settled: int  # requests that come or go from this time on change nothing here
    earliest: int
    latest: int
    rows: int
    requests: str = ""  # a data file
    derived: dict[str, str] = {}  # the data file of each table of the session layer
    counts: Counts = field(default_factory=Counts)
    own_hosts: list[str] = []  # the referring sites that are the site itself
    series: dict[str, Series] | None = None  # None if the store had only one series of logs
    evidence_rows: int = 0  # in the table `evidence`, which the next partition's verdicts start from
    default_site: str | None = None  # as known by the end of this partition
    utc_offsets: list[tuple[int, int]] = []  # from each time on, the minutes ahead of UTC that the log states
    first_session_start: int = 0  # of the people's sessions that end here, which may have begun earlier


class Sites(Record):
    """How pages are labelled. A stored name has a site in front, unless the page is of the default site."""

    default: str | None = None  # None if most requests name no site
    unlabelled: str | None = None  # the site that labels leave out, since it has nearly all the page views


class Layer(Record):
    """Something derived, which is stale once the digest of its inputs has changed."""

    inputs: str = ""
    tables: dict[str, list[str]] = {}  # the data files of each table
    warnings: list[str] = []


class Sessions(Layer):
    """The session layer as a whole. Its `inputs` are the code and the settings that derive it."""

    digest: str = ""  # changes whenever the sessions are rebuilt, and is what models take as their `inputs`
    counts: Counts = field(default_factory=Counts)
    own_hosts: list[str] = []
    sites: Sites = field(default_factory=Sites)
    series_sites: dict[str, list[str]] = {}  # the sites of each series that logs no hosts, the main one first


class Model(Layer):
    """A model that was fitted on the sessions."""

    lasting_tables: ClassVar[tuple[str, ...]] = ()  # these have a `url` column, and name no session

    def expire(self) -> None:
        """Drop what refers to sessions that are now rebuilt."""
        self.tables = {name: files for name, files in self.tables.items() if name in self.lasting_tables}
        self.inputs, self.warnings = "", []


class Topics(Model):
    lasting_tables = (PAGE_CACHE,)  # so that pages need not be fetched again

    source: str = ""  # a digest of the folder or address that the pages came from
    outcomes: dict[str, int] = {}  # how many viewed pages were read, and how many failed in each way
    coverage: float = 0  # the share of people's page views whose page was read


class Identities(Record):
    """The number and the found name of each profile, in the fitted model's order."""

    ids: list[int] = []
    found_names: list[str | None] = []  # None once a part of the log has been forgotten
    next_id: int = 1  # a number is never given twice


class Profiles(Model):
    lasting_tables = (PROFILE_MODEL,)  # so that the next profiles can take over numbers and names

    method: str = "auto"
    tree: str = "path"  # the page tree that fitted best
    seed: int = 0
    hub_only: int = 0  # sessions in no profile that saw nothing but hubs
    why_none: str = ""  # the explanation to give if there are no profiles
    identities: Identities = field(default_factory=Identities)
    of_cluster: list[int] = []  # each cluster's profile, or -1
    sizes: list[float] = []  # of the mixture's components
    unit: float = 1  # of the mixture's counts
    membership: dict[str, Any] = {}  # the membership model of the published methods
    scales: list[float] = []  # and its η for each medoid


class RuleCount(Record):
    found: int
    kept: int


class Rules(Model):
    counts: dict[str, RuleCount] = {}  # for each kind of rule


class Evaluation(Record):
    """How well the recommender predicted the latest visits, which it had not learned from."""

    visits: int
    clicks: int
    since: str
    scores: dict[str, dict[str, float]]  # the hit rate and MRR of each method


class Recommender(Model):
    weights: list[list[float]] = []
    profiles: list[tuple[int, str]] = []  # the number and name of each
    evaluation: Evaluation | None = None

    def expire(self) -> None:
        """Its tables stand alone, so a server goes on recommending from them until the next fit."""
        self.inputs = ""


class Manifest(Record):
    format_version: int
    settings: dict[str, Any] = {}  # those that the store remembers
    logs: list[Log] = []
    notices: list[Notice] = []
    tombstones: list[Tombstones] = []
    forgotten_clients: list[ForgottenClients] = []
    partitions: list[Partition] = []
    sessions: Sessions = field(default_factory=Sessions)
    topics: Topics | None = None
    profiles: Profiles | None = None
    rules: Rules | None = None
    recommender: Recommender | None = None
    warned: dict[str, list[str]] = {}  # of what each command last warned
    file_sizes: dict[str, int] = {}  # in bytes, so that a cut file is noticed

    @classmethod
    def read(cls, folder: Location) -> "Manifest":
        """The manifest of a store of any format up to this release's."""
        path = location.inside(folder, MANIFEST)
        try:
            content = msgspec.json.decode(location.read(path))
            if (version := content["format_version"]) > FORMAT_VERSION:
                raise FootfallError(
                    f"the store {folder} has format {version}, and this release "
                    f"reads formats up to {FORMAT_VERSION}. Upgrade footfall."
                )
            content = format1.upgraded_manifest(content) if version == 1 else content
            return msgspec.convert(content, cls, str_keys=True)
        except (FileNotFoundError, NotADirectoryError):
            raise FootfallError(
                f"there is no store at {folder}. Make one with: footfall ingest LOG --store {folder}"
            ) from None
        except OSError as error:
            raise FootfallError(f"cannot read the store {folder}: {error.strerror or error}") from None
        except (msgspec.MsgspecError, ValueError, KeyError, TypeError, AttributeError):
            raise FootfallError(f"{path} is damaged or is no store's manifest. {RESTORE}") from None

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    def sort_logs(self) -> None:
        """Put the logs in the order in which requests with the same time count."""
        self.logs.sort(key=lambda log: (log.earliest or 0, log.file, log.opening))

    @property
    def models(self) -> list[Model]:
        return [model for model in (self.topics, self.profiles, self.rules, self.recommender) if model]

    def is_fresh(self, model: Model | None) -> bool:
        """Whether the model was fitted on the sessions as they are."""
        return model is not None and model.inputs == self.sessions.digest

    def tables(self) -> dict[str, list[str]]:
        """The data files of each stored table."""
        layers = [self.sessions, *self.models]
        tables = {name: files for layer in layers for name, files in layer.tables.items()}
        for partition in self.partitions:
            for name, file in {"requests": partition.requests, **partition.derived}.items():
                tables.setdefault(name, []).append(file)
        tables["rejects"] = [file for log in self.logs for file in log.rejects]
        tables["tombstones"] = [file for log in self.logs for file in log.forgotten]
        tables["tombstones"] += [tombstones.file for tombstones in self.tombstones]
        return tables

    def files(self) -> set[str]:
        return {file for files in self.tables().values() for file in files}

    def check_files(self, folder: Location) -> None:
        """Raise an error that names the first listed data file that is missing or has another size."""
        data = location.inside(folder, DATA)
        sizes = location.file_sizes(data)
        for file in sorted(self.files()):
            if file not in sizes:
                raise FootfallError(f"{location.inside(data, file)} is missing. {RESTORE}")
            if sizes[file] != self.file_sizes.get(file, sizes[file]):
                raise FootfallError(
                    f"{location.inside(data, file)} has {sizes[file]:,} bytes, "
                    f"and was written with {self.file_sizes[file]:,}. {RESTORE}"
                )

    def warnings(self) -> list[str]:
        sources: list[Layer] = [self.sessions, *self.models]
        return list(dict.fromkeys(warning for source in sources for warning in source.warnings))

    def note_warnings(self, command: str, others: list[str]) -> set[str]:
        """Record a run's warnings, which are the layers' and `others`. Returns those that are not new.

        A layer's warning stays the same when only its figures change.
        """
        gists = {warning: re.sub(r"\d[\d,.]*", "0", warning) for warning in self.warnings()}
        gists = {warning: digest_of(gists.get(warning, warning)) for warning in [*others, *gists]}
        known = {gist for earlier in self.warned.values() for gist in earlier}
        self.warned = {
            name: kept for name, kept in (self.warned | {command: [*gists.values()]}).items() if kept
        }
        return {warning for warning, gist in gists.items() if gist in known}


def digest_of(*inputs: Any) -> str:
    """A short, stable digest of values that JSON can hold."""
    return hashlib.blake2b(msgspec.json.encode(inputs, order="sorted"), digest_size=16).hexdigest()
