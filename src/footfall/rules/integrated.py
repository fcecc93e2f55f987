"""The integrated log: each request by a person, as a few coarse attributes of its own and of its visit.

Its rows are people's page views, and the errors that those people met when they asked for a page.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, Mask, codes, compact, encode, from_codes, numbers
from footfall.job import Job
from footfall.logs.zones import MINUTE, wall_times
from footfall.privacy import PERSON_KEYS
from footfall.privacy.names import masked_names
from footfall.store.attributes import STORED_ATTRIBUTES, Attribute
from footfall.store.writer import Store
from footfall.urls import BUCKET, prefixes, section_depth, sites_of_pages
from footfall.visits.pages.public import public_values
from footfall.visits.sample import PART_BYTES, SampledPart, SessionSample

PARTS_OF_DAY = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class IntegratedLog:
    of_visits: dict[str, pa.DictionaryArray]  # attributes, for each session
    of_requests: dict[str, pa.DictionaryArray]  # and for each row
    session: Ints  # of each row
    is_first: Mask  # in its session
    hours: Ints  # since 1970, by the site's clock
    lengths: Ints  # each session's page views
    pages: Ints  # of those views

    @classmethod
    def of(cls, tasks: Sequence["Task"], job: Job) -> "IntegratedLog":
        """Integrate the parts and concatenate them, a column at a time so that none is held twice."""
        logs = list(job.distribute(integrate, tasks, PART_BYTES))
        starts = np.cumsum([0, *(len(log.lengths) for log in logs)], dtype=np.int32)

        def joined(parts: list[dict[str, pa.DictionaryArray]]) -> dict[str, pa.DictionaryArray]:
            return {
                name: encode(pa.chunked_array([part.pop(name) for part in parts])) for name in list(parts[0])
            }

        return cls(
            joined([log.of_visits for log in logs]),
            joined([log.of_requests for log in logs]),
            np.concatenate([log.session + start for log, start in zip(logs, starts, strict=False)]),
            np.concatenate([log.is_first for log in logs]),
            np.concatenate([log.hours for log in logs]),
            np.concatenate([log.lengths for log in logs]),
            np.concatenate([log.pages for log in logs]),
        )

    def column(self, name: str, per_visit: bool = False) -> pa.DictionaryArray:
        """An attribute's value for each request, or for the first of each visit."""
        if name in self.of_visits:
            return self.of_visits[name] if per_visit else self.of_visits[name].take(self.session)
        return self.of_requests[name].filter(self.is_first) if per_visit else self.of_requests[name]

    def thinned(self, step: int) -> "IntegratedLog":
        """The log of one session in every `step`."""
        return self.only(np.arange(len(self.lengths)) % step == 0)

    def only(self, is_kept: Mask) -> "IntegratedLog":
        """The log of these sessions."""
        rows = np.flatnonzero(is_kept[self.session])
        return IntegratedLog(
            {name: column.filter(is_kept) for name, column in self.of_visits.items()},
            {name: column.take(rows) for name, column in self.of_requests.items()},
            (is_kept.cumsum(dtype=np.int32) - 1)[self.session[rows]],
            self.is_first[rows],
            self.hours[rows],
            self.lengths[is_kept],
            self.pages[np.repeat(is_kept, self.lengths)],
        )


@dataclass(frozen=True)
class Dimensions:
    """The lookup tables that each part's requests are joined with: sections, topics and profiles."""

    page_of: Ints
    depth: int
    page_attributes: dict[str, pa.DictionaryArray]
    names: pa.Array  # of the pages, and NULL for a bucket
    profiles: pa.Table | None
    timezone: str | None

    @classmethod
    def of(cls, store: Store, sample: SessionSample, job: Job) -> "Dimensions":
        tables, urls = store.manifest.tables(), sample.safe_urls
        folders = columns.elementwise(lambda url: url.removesuffix(BUCKET) or None)
        urls = columns.replace_where(urls, sample.url_ids == 0, folders)
        depth = section_depth(urls, sample.views)
        page_attributes = _paths(urls, depth)
        if tables.get("topics"):
            topics, assigned = (store.data.read_all(tables[name]) for name in ("topics", "url_topics"))
            topic = assigned["topic_id"].take(pc.index_in(sample.url_ids, assigned["url_id"]))
            topics = topics.take(pc.index_in(topic, topics["topic_id"]))
            page_attributes |= {"topic_group": encode(topics["group_name"]), "topic": encode(topics["name"])}
        profiles = (
            store.data.read_all(files, ["profile_id", "name"]) if (files := tables.get("profiles")) else None
        )
        names = pc.if_else(sample.is_named, sample.urls, columns.NULL_TEXT)
        return cls(sample.page_of, depth, page_attributes, names, profiles, job.settings.timezone)


@dataclass(frozen=True)
class Task:
    dimensions: Dimensions
    draw: SampledPart
    assignments: str | None  # the part's file of them, if there are profiles


def integrate(task: Task, is_whole: bool = False) -> IntegratedLog:
    """One part's integrated log, of its sampled sessions unless `is_whole`."""
    dimensions, part = task.dimensions, task.draw.part
    stored = (attribute.name for attribute in STORED_ATTRIBUTES)
    columns_read = ["session_id", "views", *PERSON_KEYS, *stored], ["url_id", "time", "utc_offset"]
    sessions, views = (part if is_whole else task.draw).read(*columns_read)
    errors = part.errors()
    row_of_session = pc.index_in(errors["session_id"], sessions["session_id"])
    errors = errors.filter(row_of_session.is_valid())

    lengths, pages = sessions["views"].to_numpy(), dimensions.page_of[views["url_id"].to_numpy()]
    session = np.append(np.repeat(np.arange(len(lengths)), lengths), row_of_session.drop_null()).astype(
        np.int32
    )
    hours, firsts = _hours([views, errors], dimensions.timezone), lengths.cumsum() - lengths
    is_first = np.zeros(len(session), bool)
    is_first[firsts] = True
    of_visits = _session_attributes(task, sessions) | _ends(dimensions.names, pages, firsts, lengths)
    of_requests = _page_attributes(dimensions, pages, compact(encode(errors["path"]))) | _times(hours)
    return IntegratedLog(of_visits, of_requests, session, is_first, hours, lengths, pages)


def _as_text(attribute: Attribute, sessions: pa.Table) -> pa.DictionaryArray:
    values = sessions[attribute.name]
    column = compact(encode(values if attribute.type == "text" else values.cast(pa.string())))
    if not attribute.is_free_text:
        return column
    texts = column.dictionary
    is_named = public_values(column, sessions) & ~columns.matches(texts, "^Other$")  # an unknown browser
    return columns.recode(column, pc.if_else(is_named, texts, columns.NULL_TEXT))


def _ends(names: pa.Array, pages: Ints, firsts: Ints, lengths: Ints) -> dict[str, pa.DictionaryArray]:
    """Each visit's site and entry page, whether it ends there, and if not its exit page."""
    exits = np.where(lengths > 1, pages[firsts + lengths - 1], -1)
    entry, last = (compact(from_codes(ends, names)) for ends in (pages[firsts], exits))
    return {
        "host": columns.recode(entry, sites_of_pages(entry.dictionary)),
        "entry_page": columns.recode(entry, entry.dictionary),
        "exit_page": columns.recode(last, last.dictionary),
        "bounce": from_codes(np.where(lengths > 1, 0, 1), ["no", "yes"]),
    }


def _session_attributes(task: Task, sessions: pa.Table) -> dict[str, pa.DictionaryArray]:
    attributes = {own.name: _as_text(own, sessions) for own in STORED_ATTRIBUTES}
    if (profiles := task.dimensions.profiles) and task.assignments:
        assigned = task.draw.part.data.read(task.assignments)
        ids = assigned["profile_id"].take(pc.index_in(sessions["session_id"], assigned["session_id"]))
        attributes["profile"] = encode(profiles["name"].take(pc.index_in(ids, profiles["profile_id"])))
    return attributes


def _page_attributes(
    dimensions: Dimensions, pages: Ints, failed: pa.DictionaryArray
) -> dict[str, pa.DictionaryArray]:
    """The section, folder, topic and error flag of each page view, and then of each error."""
    paths = failed.dictionary
    of_path = _paths(pc.coalesce(masked_names(paths), paths), dimensions.depth)
    is_viewed = np.bincount(pages) > 0
    count = len(viewed := np.flatnonzero(is_viewed))
    rows = np.append((is_viewed.cumsum(dtype=np.int32) - 1)[pages], count + codes(failed))
    attributes = {"error": from_codes(np.where(rows < count, -1, 0), ["yes"])}
    for name, values in dimensions.page_attributes.items():
        chunks = [compact(values.take(viewed)), of_path.get(name, pa.nulls(len(paths), values.type))]
        attributes[name] = encode(pa.chunked_array(chunks)).take(rows)
    return attributes


def _paths(urls: pa.Array, depth: int) -> dict[str, pa.DictionaryArray]:
    """Each URL's section (`path`) and the folder below that. A page above the sections is its own section."""
    whole = encode(columns.split_once(urls, "?")[0])
    return {"path": columns.coalesce(prefixes(urls, depth), whole), "folder": prefixes(urls, depth + 1)}


def _hours(tables: Sequence[pa.Table], timezone: str | None) -> Ints:
    times = np.concatenate([numbers(table["time"]) for table in tables])
    minutes = (wall_times(times, timezone) // MINUTE).astype(np.int32)
    if not timezone:
        minutes += np.concatenate([table["utc_offset"].to_numpy() for table in tables])
    return minutes // 60


def _times(hours: Ints) -> dict[str, pa.DictionaryArray]:
    weekday = (hours // 24 + 3) % 7
    return {
        "time": from_codes(hours // 6 % 4, PARTS_OF_DAY),
        "days": from_codes(weekday // 5, ["weekday", "weekend"]),
        "weekday": from_codes(weekday, WEEKDAYS),
    }
