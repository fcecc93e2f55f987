"""A compact copy of people's visits in memory, which has nothing that the report hides.

Whoever can choose conditions could test for a private page or source, one guess at a time. So the private
names are taken out of the tables, and not out of the answers: no condition can tell what is not there.
"""

from contextlib import suppress
from itertools import chain

from footfall.errors import FootfallError
from footfall.privacy import ALWAYS, CREDENTIALS, LEAST_VISITORS
from footfall.privacy.sql import KEYS, PEOPLE
from footfall.queries.dimensions import RARE, Grouping
from footfall.settings import Settings
from footfall.store.attributes import STORED_ATTRIBUTES
from footfall.store.conditions import goal_events
from footfall.store.events import searches
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.schema import HOST
from footfall.store.selection import EVERYTHING

_TEXTS = ["host", *(attribute.name for attribute in STORED_ATTRIBUTES if attribute.type == "text")]
_OTHERS = [attribute.name for attribute in STORED_ATTRIBUTES if attribute.type != "text"]
COLUMNS = (*_TEXTS, *_OTHERS)  # the attributes that the copy has under their own names
_SECRET = "|".join(f"(?:{pattern})" for pattern, _ in ALWAYS + CREDENTIALS)
# Pages that are shown under one name are one page. The title of a private page could give it away.
_PAGES = """
    create table shown.pages as
    select url_id, min(url_id) over (partition by name) as page_id, name, topic_id,
        if(name = url, title, null) as title
    from (select url_id, url, {name} as name from (select url_id, url_id as page_key, url from urls))
    left join (select url_id, title from stored.pages) using (url_id) left join url_topics using (url_id)"""
# With the time at which its visit last saw the same page or topic, a view shows whether it is the first in
# a period. So visits can be counted by page without grouping the views by visit.
_VIEWS = """
    create table shown.page_views as
    select session_id, position, time, url_id, page_id as of_page, topic_id as of_topic,
        lag(time) over (partition by session_id, page_id order by position) as page_before,
        lag(time) over (partition by session_id, topic_id order by position) as topic_before
    from whole.page_views semi join shown.sessions using (session_id) join shown.pages using (url_id)
    order by session_id, position;
    create table shown.profiles as select profile_id, name from stored.profiles;
    create table shown.topics as select topic_id, name from stored.topics"""
_REPLACEMENTS = {
    "whole.sessions": """
        select * exclude (visitor), visitor::text as client, '' as agent, null::text as robot
        from shown.sessions""",
    "main.sessions": "from stored.sessions",  # conditions need none of the public view's joins
    "whole.page_views": "from shown.page_views",
    "whole.assignments": """
        select session_id, of_profile as profile_id from shown.sessions where of_profile is not null""",
    "stored.urls": """
        select url_id, null::text as masked_url,
            if(starts_with(name, '/'), concat(getvariable('unlabelled_site'), name), name) as url
        from shown.pages""",
    "stored.safe_urls": "select url_id, name as safe_url from shown.pages limit 0",
    "stored.url_topics": "select url_id, topic_id from shown.pages where topic_id is not null",
    "stored.profiles": "from shown.profiles",
    "stored.topics": "from shown.topics",
    # Only a step with a method reads requests, so they stay on disk.
    "whole.requests": f"""
        with sent as not materialized (
            select *, concat({HOST}, path) as address, address || '?' || query as target
            from whole.all_requests join (select session_id, {KEYS} from shown.sessions) using (session_id)
        ), shared as (
            select coalesce(address, target) as text from sent group by grouping sets (address, target)
            having {PEOPLE} >= {LEAST_VISITORS} and not regexp_matches(text, '{_SECRET}')
        )
        select * exclude (address, target, {KEYS}) replace (
            if(address in (from shared), path, null) as path,
            if(target in (from shared), query, null) as query)
        from sent""",
}
_KEPT = "select table_name from duckdb_tables() where schema_name = 'kept'"
_IS_VIEW = "from duckdb_views() where schema_name || '.' || view_name = ?"


def keep_public(database: Database, manifest: Manifest, settings: Settings) -> None:
    """Put the copy in the place of an open store's tables, for every later query and selection.

    The goals and funnels of the settings are the owner's own, so they go on matching private pages too.
    """
    EVERYTHING.narrow(database)
    database.execute("create schema shown")
    _copy_sessions(Grouping(database, manifest, EVERYTHING, _TEXTS, pools_rare=True))
    pages = Grouping(database, manifest, EVERYTHING, ["page"], pools_rare=True)
    database.execute(f"{_PAGES.format(name=pages.shown('page'))}; {_VIEWS}")
    for (table,) in database.execute(_KEPT).fetchall():  # they are of the private names
        database.execute(f"drop table kept.{table}; reset variable {table}")
    # These tables are kept by name, so later queries find them as they are made here.
    for step in chain(settings.goals, *settings.funnels.values()):
        with suppress(FootfallError):  # it names no goal, which is said when its funnel is asked for
            goal_events(database, step, settings.goals)
    searched = Grouping(database, manifest, EVERYTHING, ["search"], pools_rare=True).visits()
    database.execute(
        f"delete from {searches(database)} where term not in (select search_key from ({searched}))"
    )
    database.execute(f"alter {_kind(database, 'whole.requests')} whole.requests rename to all_requests")
    for name, query in _REPLACEMENTS.items():
        database.execute(f"drop {_kind(database, name)} if exists {name}; create view {name} as {query}")


def _kind(database: Database, name: str) -> str:
    """A stored table is a view of its files, or a table if it has none."""
    return "view" if database.execute(_IS_VIEW, [name]).fetchall() else "table"


def _copy_sessions(grouping: Grouping) -> None:
    """Attributes become enumerations, which are small and quick to group by."""
    database, attributes = grouping.database, [*_OTHERS, *(f"visits.{name}_key as {name}" for name in _TEXTS)]
    database.execute(
        f"""create table shown.sessions as
        select session_id, started, ended, views, visitor, visitor_id, entry_url_id, exit_url_id,
            own.address_key, own.browser_key,
            profile_id as of_profile, {", ".join(attributes)}
        from ({grouping.visits()}) visits
        join (select session_id, {KEYS} from whole.sessions) own using (session_id)
        left join whole.assignments using (session_id) order by session_id"""
    )
    for name in _TEXTS:
        database.execute(
            f"""create type {name}_value as enum (
                select distinct {name} from shown.sessions where {name} is not null union select '{RARE}');
            alter table shown.sessions alter {name} type {name}_value"""
        )
