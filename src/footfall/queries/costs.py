"""Cost and abuse: what takes the bandwidth, hammered forms, exposed files, and AI crawlers.

These count all requests, whoever sent them.
"""

import re
from dataclasses import dataclass, replace
from typing import TypeVar

import pyarrow as pa

from footfall.privacy import LEAST_VISITORS, is_trial
from footfall.privacy.names import masked_names
from footfall.privacy.sql import KEYS, PEOPLE, PEOPLES_KEYS
from footfall.queries.crawlers import Maker, read_ai_makers
from footfall.settings import Settings
from footfall.store.manifest import Manifest
from footfall.store.query import Database
from footfall.store.schema import site_label, site_of_host
from footfall.urls import SIGN_IN, folders_of
from footfall.visits.kinds import Kind, path_kinds

_LISTED = 30
_MOST_CANDIDATES = 500  # paths that are looked at closely
_MANY_NETWORKS = 10  # what robots fetch from so many, with several agents, is no private link
_BURST = 20  # POSTs to one form from one address in a day, which no person sends
_LEAST_HAMMERING = 50  # POSTs
_SAME_SIZE = 0.03  # answers that differ by less are one page, with the address or a token in it

# Where attackers try passwords on any site.
_STOCK_LOGIN = r"(?i)/(wp-login\.php|xmlrpc\.php|administrator(/(index\.php)?)?|phpmyadmin(/(index\.php)?)?)$"
_STOCK_FORM = r"/wp-comments-post\.php$"
_SECRET_FILE = (
    r"(?i)/(\.env(\.(local|prod\w*|dev\w*|staging|bak|old|save))?|\.git/(config|head|index)|\.svn/(entries|wc\.db)"
    r"|\.htpasswd|\.aws/credentials|(\.ssh/)?id_(rsa|ed25519)|\.(bash|zsh)_history|\.npmrc|\.netrc"
    r"|(wp-config|configuration|config|settings)\.php(\.(bak|old|orig|save|swp|txt)|~)"
    r"|(access|error|debug|laravel|php_errors?)[._]log(\.\d)?(\.gz)?|php_?info\.php"
    r"|(db|database|dump|backup)[\d_-]*\.(sql|sqlite3?)(\.gz|\.zip)?|backup[\d_-]*\.(zip|tar\.gz|tgz))$"
)
_STOCK_NAME = f"{_STOCK_LOGIN}|{_STOCK_FORM}|{_SECRET_FILE}"  # these tell nothing of a visitor
_FILE_TYPE = r"\.(pdf|zip|gz|jar|iso|exe|png|jpe?g|gif|mp[34]|css|js|txt|csv|docx?|xlsx?|pptx?)$"

_URL = f"{site_label(site_of_host('host'))} || regexp_replace(path, '//+', '/', 'g')"
_COUNTED = "kind not in ('unselected', 'duplicate')"
_AT_PATHS = (
    f"(select *, {_URL} as url from requests where {_COUNTED} and path in (select unnest($paths::text[])))"
)
_PATHS = f"""
    create or replace temp table path_cost as
    select path, coalesce(sum(bytes), 0)::bigint as bytes, count(*) filter (method = 'POST') as posts,
        count(*) filter (status in (200, 206) and coalesce(method, 'GET') = 'GET' and bytes > 0) as sent
    from requests where {_COUNTED} group by path"""
# Counting people is slow, and a page that is known to be public does not need it.
_FILES = f"""
    with sent as not materialized (
        select host, path, bytes, client, agent, {KEYS}
        from requests left join {PEOPLES_KEYS} using (session_id)
        where {_COUNTED} and path in (select unnest($paths::text[]))
    ), total as (
        select {_URL} as url, * from (
            select host, path, count(*) as requests, sum(bytes) as bytes,
                sum(bytes) filter (address_key is not null) as peoples_bytes
            from sent group by all)
    ), unknown as (select host, path from total anti join (from urls where url = safe_url) using (url)),
    rare as (
        select {_URL} as url from (from sent where path in (select path from unknown)) sent
        semi join unknown on (sent.host, sent.path) is not distinct from (unknown.host, unknown.path)
        group by url having {PEOPLE} < $least and (count(distinct agent) < {LEAST_VISITORS}
            or count(distinct regexp_extract(client, '^[\\da-f]+[.:][\\da-f]+')) < {_MANY_NETWORKS})
    )
    select url, sum(requests)::bigint, coalesce(sum(bytes), 0)::bigint as size,
        coalesce(sum(peoples_bytes), 0)::bigint, url not in (from rare)
    from total group by url order by size desc, url"""
# A file that has been refused since is mended. Some sites answer any address with a page, which its type or
# its size gives away: that of the home page, or of two other such answers.
_EXPOSED = f"""
    with answer as (
        select *, status in (200, 206) and bytes > 0 as is_sent from {_AT_PATHS}
        where coalesce(method, 'GET') = 'GET'
    ), file as (
        select url, count(*) filter (is_sent) as requests, count(distinct client) filter (is_sent) as clients,
            median(bytes) filter (is_sent) as size, max(time) filter (is_sent) as sent,
            max(time) filter (status in (401, 403, 404, 410)) as refused,
            bool_or(is_sent and contains(content_type, 'html')) and not ends_with(url, '.php') as is_page
        from answer where path <> '/' group by url
    ), home as (
        select bytes from answer where path = '/' and is_sent group by 1 order by count(*) desc, 1 limit 20)
    select url, requests, clients from file
    where sent > coalesce(refused, '-infinity') and is_page is not true
        and not exists (from home where abs(bytes - size) <= {_SAME_SIZE} * size)
        and (select count(*) from file other
            where abs(other.size - file.size) <= {_SAME_SIZE} * file.size) < 3
    order by clients desc, url limit {_LISTED}"""
# A stock login that lets someone in redirects.
# WordPress calls itself, and Joomla's staff post their work to the path of its login.
_HAMMERED = f"""
    with marked as (
        select *, address_key is null and not regexp_matches(coalesce(agent, ''), '^(WordPress|Jetpack)')
            and not regexp_matches(concat(path, '?', query), '/administrator.*option=com_[^l]') as is_outside
        from {_AT_PATHS} left join {PEOPLES_KEYS} using (session_id) where method = 'POST'
    ), post as (
        select url, client, time::date as day, count(*) as posts, count(*) filter (is_outside) as outside,
            count(*) filter (is_outside and status // 100 <> 3) as turned_away
        from marked group by all)
    select url, sum(posts)::bigint as total, count(distinct client), max(posts), regexp_matches(url, $login)
    from post group by url
    having if(regexp_matches(url, '{_STOCK_LOGIN}'), sum(turned_away),
        sum(outside) filter (outside >= {_BURST} and $knows_clients)) >= {_LEAST_HAMMERING}
    order by total desc, url limit {_LISTED}"""


@dataclass(frozen=True)
class HeavyFile:
    url: str
    requests: int
    bytes: int
    peoples_bytes: int  # sent within people's visits


@dataclass(frozen=True)
class ExposedFile:
    url: str
    requests: int  # that were sent the file
    clients: int


@dataclass(frozen=True)
class HammeredForm:
    url: str
    posts: int
    clients: int
    most_in_a_day: int  # from one address
    is_login: bool


@dataclass(frozen=True)
class Costs:
    bytes: int
    heaviest: list[HeavyFile]
    exposed: list[ExposedFile]
    hammered: list[HammeredForm]
    ai: list[Maker]


Named = TypeVar("Named", HeavyFile, ExposedFile, HammeredForm)


def read_costs(database: Database, manifest: Manifest) -> Costs:
    """The lists, each with its largest first. An address that may be private is cut short."""
    database.execute(_PATHS)

    def paths(where: str, by: str, most: int = _MOST_CANDIDATES) -> list[str]:
        query = f"select path from path_cost where path is not null and {where} order by {by} desc, path"
        return [path for (path,) in database.sql(f"{query} limit {most}").fetchall()]

    def rows(query: str, paths: list[str], **values: object) -> list[tuple]:  # type: ignore[type-arg]
        return database.execute(query, {"paths": paths, **values}).fetchall() if paths else []

    secrets = paths(f"sent > 0 and regexp_matches(path, '{_SECRET_FILE}')", "sent")
    exposed = [ExposedFile(*row) for row in rows(_EXPOSED, secrets and [*secrets, "/"])]

    # A form has a page. What takes POSTs and has none is likelier to be a hook or an API.
    login = f"{_STOCK_LOGIN}|{SIGN_IN}"
    is_stock = f"regexp_matches(path, '{login}|{_STOCK_FORM}')"
    with_page = pa.array(paths(f"posts >= {_BURST} and sent > 0", "posts"), pa.string())
    is_page = path_kinds(with_page, Settings.read({}, None, manifest.settings)) == Kind.PAGE
    forms = paths(f"posts > 0 and {is_stock}", "posts")
    forms += [path for path in with_page.filter(is_page).to_pylist() if not path.startswith("/api/")]
    knows_clients = not manifest.sessions.counts.kinds.get("hidden")
    hammered = [
        HammeredForm(*row) for row in rows(_HAMMERED, forms, login=login, knows_clients=knows_clients)
    ]

    least = 0 if is_trial(manifest) else LEAST_VISITORS
    files = rows(_FILES, paths("bytes > 0", "bytes", _LISTED) + secrets + forms, least=least)
    public = {url for url, *_, is_public in files if is_public}
    heaviest = [HeavyFile(*row[:-1]) for row in files[:_LISTED] if row[2]]
    [(total,)] = database.sql("select coalesce(sum(bytes), 0)::bigint from path_cost").fetchall()
    lists = _shown(heaviest, public), _shown(exposed, public), _shown(hammered, public)
    return Costs(total, *lists, read_ai_makers(database))


def _shown(rows: list[Named], public: set[str]) -> list[Named]:
    folders = {""}.union(*(folders_of(url)[:-1] for url in public))
    names = [row.url if row.url in public else _cut_short(row.url, folders) for row in rows]
    masked = masked_names(pa.array(names, pa.string()), LEAST_VISITORS).to_pylist()
    return [replace(row, url=hidden or name) for row, name, hidden in zip(rows, names, masked, strict=True)]


def _cut_short(url: str, folders: set[str]) -> str:
    """What may be said of an address that few had: a public folder, and a stock name or its file type."""
    found = re.search(_STOCK_NAME.replace("(?i)", ""), url, re.IGNORECASE) or re.search(_FILE_TYPE, url)
    ending = found[0] if found else ""
    above = url[: len(url) - len(ending)]
    folder = max(folders.intersection(folders_of(above)), key=len, default="")
    return url if folder == above and ending[:1] == "/" else f"{folder}/…{ending}"
