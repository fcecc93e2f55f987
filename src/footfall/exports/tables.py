"""What is exported: the store's tables with numbered visitors, and a table of events."""

from collections.abc import Collection

from footfall.privacy.sql import mask_tables, masked_columns
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.schema import VIEWS

_SAME_VISITOR = "own.client = visitors.client and own.agent is not distinct from visitors.agent"
# Numbers go by first appearance, so that they say nothing of the addresses.
_VISITORS = """
    select row_number() over (order by min((started, session_id))) as visitor, client, agent
    from sessions where client is not null group by client, agent"""
# Those who made requests, but saw no page.
_OTHER_VISITORS = f"""
    insert into visitors
    select (select count(*) from visitors) + row_number() over (order by time, hash(client, agent)),
        client, agent
    from (select client, agent, min(time) as time from requests where client is not null group by all) own
    anti join visitors on {_SAME_VISITOR}"""
_EVENTS = f"""
    select visitor as user_id, url as event, time as timestamp, session_id, position, profile_id
    from sessions own join visitors on {_SAME_VISITOR}
    join page_views using (session_id) join urls using (url_id)
    where robot is null order by started, session_id, position"""
TABLES = ("events", *VIEWS)
_ORDERS = {"requests": "file, line", "sessions": "started, session_id"}  # these tables have visitors


def prepare(database: Database, manifest: Manifest, tables: Collection[str], addresses: bool = False) -> None:
    """Make what `export_query` needs for these tables."""
    if not addresses:
        mask_tables(database, manifest, tables)
    if {"events", *_ORDERS}.intersection(tables):
        database.execute(f"create table visitors as {_VISITORS}")
    if "requests" in tables:
        database.execute(_OTHER_VISITORS)


def export_query(table: str, addresses: bool = False) -> str:
    """The query for one of `TABLES`."""
    if table == "events":
        return _EVENTS
    columns = "own.*" if addresses else masked_columns(table)
    if table not in _ORDERS:
        return f"select {columns} from {table} own"
    return f"""
        select visitor, {columns} from {table} own left join visitors on {_SAME_VISITOR}
        order by {_ORDERS[table]}"""
