"""The integrated log: each request by a person, as a few coarse attributes.

Its rows are people's page views, and the errors that those people met when they asked for a page.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, codes, encode, from_codes, matches, recode
from footfall.settings import Settings
from footfall.store.query import connect
from footfall.store.writer import Store
from footfall.visits.kinds import SEARCH_ENGINE, Kind, path_kinds, referring_sites
from footfall.visits.people import People, parts_of
from footfall.visits.secrets import masked_names

PARTS_OF_DAY = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SOCIAL = r"^https?://([\w-]+\.)*(facebook|twitter|x|t|linkedin|lnkd|reddit|instagram|youtube|bsky|pinterest|vk|ycombinator)\.\w+/"
_ERRORS = """
    select session_id, epoch_us(time) as time, utc_offset, path
    from (select client, coalesce(agent, '') as agent, time, utc_offset, path from requests
        where kind = 'error' and status >= 400 and coalesce(method, 'GET') = 'GET' and path is not null)
    join (select client, coalesce(agent, '') as agent, session_id, started, ended
        from sessions where robot is null) using (client, agent)
    where time between started - to_seconds($gap / 2) and ended + to_seconds($gap / 2)
    order by all"""


@dataclass(frozen=True)
class IntegratedLog:
    attributes: Mapping[str, pa.DictionaryArray]
    client: Ints


def integrate(store: Store, people: People, settings: Settings) -> IntegratedLog:
    read = [it.read(["network", "agent"], ["time", "utc_offset", "referrer"]) for it in parts_of(store)]
    sessions, views = map(pa.concat_tables, zip(*read, strict=True))
    with connect(store.folder, store.manifest) as database:
        errors = database.sql(_ERRORS, params={"gap": settings.session_gap}).to_arrow_table()
        topics = database.sql(
            "select url_id, name, group_name from url_topics join topics using (topic_id)"
        ).to_arrow_table()
        profiles = database.sql(
            "from stored.assignments join (select profile_id, name from profiles) using (profile_id)"
        ).to_arrow_table()
        failed = encode(errors["path"])
        errors = errors.filter(
            columns.spread(failed, path_kinds(failed.dictionary, settings) == Kind.PAGE, False)
        )
        times = (
            np.concatenate([views["time"].cast(pa.int64()).to_numpy(), errors["time"].to_numpy()])
            // 60_000_000
        )
        if settings.timezone:  # offsets change only on a quarter of an hour
            quarters = np.arange(times.min() // 15, times.max() // 15 + 1)
            query = """select epoch(timezone(?, to_timestamp(900 * i)))::bigint // 60 - 15 * i
                from range(?, ?) r(i)"""
            zone = database.sql(query, params=[settings.timezone, int(quarters[0]), int(quarters[-1]) + 1])
            times += zone.to_arrow_table()[0].to_numpy()[times // 15 - quarters[0]]
        else:
            times += np.concatenate([it["utc_offset"].to_numpy() for it in (views, errors)])

    session = np.repeat(np.arange(len(people.session_ids), dtype=np.int32), np.diff(people.bounds))
    session = np.concatenate(
        [session, people.session_ids.searchsorted(errors["session_id"]).astype(np.int32)]
    )
    failed = encode(errors["path"])
    safe = pc.coalesce(masked_names(failed.dictionary, np.zeros(len(failed.dictionary))), failed.dictionary)
    page = np.concatenate([people.pages, len(people.urls) + codes(failed)])
    section, folder = _prefixes(pa.concat_arrays([people.safe_urls, safe]), np.bincount(page))
    topic = pc.index_in(np.pad(people.url_ids, (0, len(safe))), topics["url_id"])
    profile = profiles["name"].take(pc.index_in(people.session_ids, profiles["session_id"]))
    weekday = (times // 1440 + 3) % 7
    attributes = {
        "network": encode(sessions["network"]).take(session),
        "device": _devices(encode(sessions["agent"])).take(session),
        "referrer": _referrer_kinds(encode(views["referrer"]), people.bounds[:-1]).take(session),
        "time": from_codes(times // 360 % 4, PARTS_OF_DAY),
        "days": from_codes(weekday // 5, ["weekday", "weekend"]),
        "weekday": from_codes(weekday, WEEKDAYS),
        "profile": encode(profile).take(session),
        "path": section.take(page),
        "folder": folder.take(page),
        "topic_group": encode(topics["group_name"].take(topic)).take(page),
        "topic": encode(topics["name"].take(topic)).take(page),
        "error": from_codes((page >= len(people.urls)) - 1, ["yes"]),
    }
    return IntegratedLog(attributes, people.clients[session])


def _prefixes(urls: pa.Array, views: Ints) -> tuple[pa.DictionaryArray, pa.DictionaryArray]:
    """The first two levels of each path, below any that nearly the whole site shares, such as /en/docs."""
    paths = columns.partition(urls, "?")[0]

    def level(depth: int) -> pa.DictionaryArray:
        found = pc.extract_regex(paths, rf"^(?P<prefix>[^/]*(?:/[^/]+){{{depth}}})")
        return encode(pc.struct_field(found, 0))

    depth = 1
    while depth < 5 and len((prefix := level(depth)).dictionary):
        totals = np.bincount(codes(prefix) + 1, views)[1:]
        if totals.max() < 0.95 * totals.sum() or not len(level(depth + 1).dictionary):
            break
        depth += 1
    return columns.coalesce(level(depth), encode(paths)), level(depth + 1)


def _devices(agent: pa.DictionaryArray) -> pa.DictionaryArray:
    agents = agent.dictionary
    is_phone = matches(agents, "Mobi|iPhone") & ~matches(agents, "iPad")
    kinds = np.select([is_phone, matches(agents, "iPad|Android|Tablet")], ["mobile", "tablet"], "desktop")
    return recode(agent, pa.array(kinds, pa.string()))


def _referrer_kinds(referrer: pa.DictionaryArray, firsts: Ints) -> pa.DictionaryArray:
    """How each visit began. A visit that began on the site itself only goes on from an earlier one."""
    values, first = referrer.dictionary, referrer.take(firsts)
    host = encode(referring_sites(values))
    onward = np.bincount(codes(referrer) + 1, minlength=len(values) + 1) - np.bincount(
        codes(first) + 1, minlength=len(values) + 1
    )
    by_host = np.bincount(codes(host), onward[1:], len(host.dictionary))
    is_own = (by_host > 0.1 * by_host.sum())[codes(host)]
    kinds = np.select([matches(values, SEARCH_ENGINE), matches(values, _SOCIAL), is_own], [0, 1, -1], 2)
    return from_codes(
        columns.spread(first, kinds, 3 if len(values) else -1), ["search", "social", "link", "direct"]
    )
