"""SQL that counts people, and that masks what is private in a store's tables."""

from collections.abc import Collection

from footfall import privacy
from footfall.privacy import ALWAYS, CREDENTIALS, IN_AGENT, LEAST_VISITORS, PERSON_KEYS, WHEN_RARE, Masks
from footfall.store.attributes import ATTRIBUTES
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.schema import VIEWS

KEYS = ", ".join(PERSON_KEYS)
PEOPLE = f"least({', '.join(f'count(distinct {key})' for key in PERSON_KEYS)})"  # an aggregate
PEOPLES_KEYS = f"(select session_id, {KEYS} from stored.sessions where robot is null)"
# For requests that are in no visit, nothing shows that two people share a browser.
REQUESTS_KEYS = "hash(client) as address_key, hash(coalesce(agent, client)) as browser_key"


def _masked(text: str, masks: Masks) -> str:
    """SQL that cuts the text to length and applies the masks. One search passes over most texts."""
    masked = f"if(len({text}) > {privacy.LONGEST}, left({text}, {privacy.LONGEST}) || '…', {text})"
    for pattern, replacement in masks:
        masked = f"regexp_replace({masked}, '{pattern}', '{replacement}', 'g')"
    suspect = "|".join(f"(?:{pattern})" for pattern, _ in masks)
    return f"if(strlen({text}) > {privacy.LONGEST} or regexp_matches({text}, '{suspect}'), {masked}, {text})"


# No list of names can know every secret. So a query that few people sent keeps only its small numbers,
# its campaign and the parameters that select pages here.
_MACROS = rf"""
    set variable selecting = (
        select coalesce(list(distinct name), []) || ['utm_source', 'utm_medium', 'utm_campaign']
        from (select unnest(regexp_extract_all(lower(safe_url), '[?&]([^=&]+)=[^*]', 1)) as name from urls));
    create macro bare_query(query) as array_to_string([
        if(regexp_matches(pair, '^[^=]+=\d{{0,4}}$|^$')
            or list_contains(getvariable('selecting'), lower(split_part(pair, '=', 1))),
            pair, regexp_extract(pair, '^[^=]*=') || '…')
        for pair in string_split(left(query, {privacy.LONGEST}), '&')], '&');
    create macro masked_name(text, is_shared) as
        if(is_shared, {_masked("text", ALWAYS)}, {_masked("text", ALWAYS + WHEN_RARE)});
    create macro without_credentials(text) as {_masked("text", CREDENTIALS)};
    create macro masked_agent(text) as {_masked("text", IN_AGENT)};
    create macro host_of(url) as regexp_extract(lower(url), '^[\w+-]+://([^/?#]*@)?(www\.)?(\[|[^/?#:]*)', 3);
    create macro is_internal(url) as not list_contains(getvariable('own_hosts'), host_of(url)) and (
        regexp_matches(url, '{privacy.INTERNAL_ORIGIN}')
        or regexp_matches(host_of(url), '{privacy.INTERNAL_HOST}'))"""
# Other views find their page names in this one.
_URLS = f"""
    create table masked_urls as
    select * replace (masked_name(url, url = safe_url) as url, masked_name(safe_url, true) as safe_url)
    from ({VIEWS["urls"]});
    create or replace view urls as from masked_urls"""
# What each kind of `text` is before its shapes are masked.
_BARE = {
    "query": "if(is_shared, text, bare_query(text))",
    "referrer": f"""case when is_internal(text) then '{privacy.INTERNAL}'
        when is_shared then split_part(text, '#', 1)
        else regexp_extract(text, '^[^?#]*[?]?') || bare_query(regexp_extract(text, '^[^?#]*[?]([^#]*)', 1))
        end""",
}
# The columns whose text a stranger chose. Each is masked by how many people had it.
_FREE_TEXT = {
    "requests": ("path", "query", "referrer"),
    "page_views": ("referrer",),
    "sessions": tuple(attribute.name for attribute in ATTRIBUTES if attribute.is_free_text),
}
_AGENTS = {"requests": ("agent", "host"), "sessions": ("agent", "robot", "host")}
_SITE_NAMES = {"site_pages": ("url",), "links": ("url", "target")}
# A rejected line is kept whole, with its address and user name.
_DROPPED = {"requests": ("client", "peer", "forwarded"), "sessions": ("client",), "rejects": ("text",)}


def define_masks(database: Database, manifest: Manifest) -> None:
    """Create the macros that mask text, such as `masked_name(text, is_shared)`, unless they are there."""
    if database.execute("select getvariable('own_hosts')").fetchall() == [(None,)]:
        database.execute(_MACROS)
        database.execute("set variable own_hosts = ?::text[]", [manifest.sessions.own_hosts])


def mask_tables(database: Database, manifest: Manifest, tables: Collection[str]) -> None:
    """Mask the names of pages in every view, and prepare `masked_columns` for these tables."""
    define_masks(database, manifest)
    database.execute(_URLS)
    for table in tables:
        for column in _FREE_TEXT.get(table, ()):
            database.execute(
                f"""create table masked_{table}_{column} as
                with counted as (
                    select {column} as text, {PEOPLE} >= {LEAST_VISITORS} as is_shared
                    from {table} left join {PEOPLES_KEYS} using (session_id)
                    where {column} is not null group by {column}
                ), bare as materialized (select *, {_BARE.get(column, "text")} as bare from counted),
                open as materialized (select *, without_credentials(bare) as open from bare)
                select text, masked_name(open, is_shared) as masked from open where masked <> text"""
            )


def masked_columns(table: str) -> str:
    """The columns of a table that is called `own` in the query, less or masked where they are private."""
    changed = {
        name: f"coalesce((select masked from masked_{table}_{name} where text = own.{name}), own.{name})"
        for name in _FREE_TEXT.get(table, ())
    }
    changed |= {name: f"masked_agent(own.{name})" for name in _AGENTS.get(table, ())}
    changed |= {name: f"masked_name(own.{name}, true)" for name in _SITE_NAMES.get(table, ())}
    for name in {"path", "agent"} & changed.keys():  # the visitor's own address, in whatever form
        changed[name] = f"if(len(own.client) > 6, replace({changed[name]}, own.client, '…'), {changed[name]})"
    dropped = f" exclude ({', '.join(_DROPPED[table])})" if table in _DROPPED else ""
    replaced = ", ".join(f"{value} as {name}" for name, value in changed.items())
    return f"own.*{dropped}{f' replace ({replaced})' if replaced else ''}"
