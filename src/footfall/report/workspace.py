"""The working tables that the parts of the report share.

They are built in the reader's own database, which spills to disk, and only short lists come out of them.
"""

from collections import defaultdict
from collections.abc import Iterable
from math import asin, sqrt
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from footfall.privacy import LEAST_VISITORS, is_trial
from footfall.privacy.names import masked_names
from footfall.privacy.sql import KEYS, PEOPLES_KEYS
from footfall.report.calendar import Calendar, read_calendar
from footfall.settings import Settings
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.urls import HOME, prefix_pattern, section_depth

Row: TypeAlias = dict[str, Any]
Rows: TypeAlias = list[Row]

NO_PROFILE, WHOLE_SITE = 0, -1  # in place of a profile_id
LISTED = 30  # rows in a list
FOLLOWED = 30_000  # the latest visits, whose paths are followed step by step
_MOST_PAGES = 200_000
_CRITICAL_Z = 3.5  # standard errors, which chance exceeds once in 2,000 comparisons

_VISITS = f"""
    create table visit as
    select session_id, coalesce(profile_id, 0) as profile_id, started, views, duration,
        coalesce(visitor_id::ubigint, hash(client, agent)) as visitor,  -- a store of format 1 has no ids
        period(started) as period, {KEYS}
    from sessions join {PEOPLES_KEYS} using (session_id);

    create table page_count as
    select profile_id, period, url_id, count(*) as views, count(distinct session_id) as visits,
        count(*) filter (position = 1) as entries, count(*) filter (position = visit.views) as exits,
        count(*) filter (visit.views = 1) as bounces
    from page_views join visit using (session_id) group by all;

    create table cohort as
    select coalesce(profile_id, -1) as profile_id, count(*) as visits, count(distinct visitor) as visitors,
        coalesce(sum(views), 0)::bigint as views, count(*) filter (views = 1) as bounces
    from visit group by rollup (profile_id)"""
_PAGES = rf"""
    create macro letters(words) as regexp_replace(lower(words), '[^\pL\pN]', '', 'g');
    -- The title of a private page could give it away.
    create or replace view pages as
    select pages.* replace (if(safe_url = url, title, null) as title)
    from stored.pages join urls using (url_id);
    create or replace view topics as
    select topics.* replace (
        list_filter(typical_url_ids, lambda id: list_contains(ids, id)) as typical_url_ids)
    from stored.topics, (
        select list(url_id) as ids from urls
        where safe_url = url and url_id in (select unnest(typical_url_ids) from stored.topics));
    create table page as
    select url_id, safe_url as url, url as true_url, safe_url = url as is_public, counts.* exclude (url_id),
        -- A title that repeats the address adds nothing.
        case when not contains(letters(url), letters(title)) then title end as title
    from (
        select url_id, sum(columns('views|visits|entries|exits|bounces'))::bigint from page_count
        group by url_id order by visits desc, url_id limit {_MOST_PAGES}
    ) counts join urls using (url_id)
    left join (select url_id, title from pages) using (url_id);

    -- Everyone passes the home page, so seeing it shows no interest in its topic.
    create table page_topic as
    from url_topics anti join (from page where regexp_matches(true_url, '{HOME}')) using (url_id)"""
# A reload is no step. Each profile brings its own latest visits, so that a small or past one has a flow too.
_STEPS = f"""
    create table step as
    with latest as (select list_min(max(started, {FOLLOWED})) as since from visit),
    own as (select profile_id, list_min(max(started, 500)) as own_since from visit group by profile_id),
    followed as (
        select session_id, profile_id, visitor, started >= since as is_latest, views > 100 as is_cut
        from visit join own using (profile_id), latest where started >= least(since, own_since)
    ), paths as (
        select session_id, list(url_id order by position) as path
        from page_views semi join followed using (session_id) where position <= 100 group by session_id
    ), moves as (
        select session_id, list_filter(path, lambda id, n: n = 1 or id <> path[n - 1]) as path from paths
    )
    select followed.*, step::int as step, path[step] as url_id, path[step + 1] as next_id,
        path[step] = path[step + 2] and path[step + 1] = path[step + 3] as repeats
    from (select *, unnest(range(1, len(path) + 1)) as step from moves) join followed using (session_id)"""


class Workspace:
    """A store's database, with these working tables beside its own.

    - `hit_count`: requests by quarter of an hour, kind and status (see `calendar`)
    - `visit`: people's sessions, and `cohort`: their totals by profile and for the whole site
    - `page_count`: views by profile, period and page, and `page`: the most visited pages' totals and names
    - `page_topic`: the pages' topics
    - `step`: the latest visits, page by page

    Text from the log is shown only if `least_people` had it, as `footfall.privacy.sql.PEOPLE` counts them.
    """

    def __init__(self, database: Database, manifest: Manifest, settings: Settings) -> None:
        self.database, self.manifest, self.settings = database, manifest, settings
        self.least_people = 0 if is_trial(manifest) else LEAST_VISITORS
        self.own_hosts = manifest.sessions.own_hosts
        self.calendar: Calendar = read_calendar(database, self.settings.timezone)
        database.execute(";".join([_VISITS, _PAGES, _STEPS]))
        self._define_sections()
        self.cohorts = {cohort["profile_id"]: cohort for cohort in self.rows("from cohort")}
        self.site = self.cohorts[WHOLE_SITE]

    def _define_sections(self) -> None:
        """Create the macro `section(url)`. Where one folder holds nearly all, the sections are within it."""
        urls, views = self.columns("select url, views from page")
        depth = section_depth(urls, views.to_numpy())
        outer, inner, first = map(prefix_pattern, (depth - 1, depth, 1))
        self.database.execute(
            f"""set variable main_folder = (
                select regexp_extract(url, '{outer}') || '/' from page
                group by 1 order by sum(views) desc, 1 limit 1);
            create macro section(url) as coalesce(
                case when starts_with(url, getvariable('main_folder'))
                    then nullif(regexp_extract(url, '{inner}'), '') end,
                nullif(regexp_extract(url, '{first}'), ''), split_part(url, '?', 1))"""
        )

    def table(self, query: str) -> pa.Table:
        return self.database.sql(query).to_arrow_table()

    def columns(self, query: str) -> list[pa.Array]:
        return [column.combine_chunks() for column in self.table(query).columns]

    def rows(self, query: str, **values: Any) -> Rows:
        cursor = self.database.execute(query, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def grouped(rows: Iterable[Row], key: str = "profile_id") -> defaultdict[Any, Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def masked(rows: Rows, key: str) -> Rows:
    """Hide what looks private in text from a log, by each row's `people` if those are known."""
    people = np.array([row.get("people", 0) for row in rows])
    names = masked_names(pa.array([row[key] for row in rows], pa.string()), people).to_pylist()
    return [row | {key: name or row[key]} for row, name in zip(rows, names, strict=True)]


def differs(share: float, count: float, other_share: float, other_count: float) -> bool:
    """A two-proportion z-test: whether two shares, each of so many independent cases, differ."""
    if count <= 0 or other_count <= 0:
        return False

    def angle(part: float, cases: float) -> float:
        """Anscombe's arcsine transform, after which the variance is 1 / cases even near 0 or 1."""
        return 2 * asin(sqrt((min(part, 1) * cases + 3 / 8) / (cases + 3 / 4)))

    gap = abs(angle(share, count) - angle(other_share, other_count))
    return gap >= _CRITICAL_Z * sqrt(1 / count + 1 / other_count)
