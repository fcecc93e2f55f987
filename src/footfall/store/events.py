"""What visits did: the steps that goals and funnels are made of, and searches on the site.

What takes a pass over all pages or requests is kept in a table of the connection, for the next question.
The macros `selected` and `selected_view`, which `Selection.narrow` defines, keep to its period and sites.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from footfall.store.manifest import digest_of
from footfall.store.schema import HOST, VIEWS, site_of_host, site_of_page

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PLACES = 1 << 32  # from one page view to the next, which leaves room for the requests between
_REQUESTS = f"(select *, {site_of_host(HOST)} as site from whole.requests where session_id is not null)"
_SITE = "if($has_site, coalesce(site, ''), '')"
_PAGES = f"""
    select url_id from (select *, {site_of_page("url", "unlabelled_site")} as site from ({VIEWS["urls"]}))
    where regexp_full_match({_SITE} || url[strpos(url, '/'):], $pattern) or safe_url = $written"""
# Logs give whole seconds, so the order of lines says whether a form was sent before or after a page view.
_SENT = f"""
    with matching as materialized (
        select session_id, time, log, line from {_REQUESTS}
        where upper(coalesce(method, 'GET')) = $method and coalesce(status, 200) < 400
            and kind not in ('duplicate', 'prefetch', 'ignored')
            and regexp_full_match({_SITE} || path || if($has_query, '?' || query, ''), $pattern)
    ), placed as (
        select session_id, time, site, log, line, {_PLACES} * count_if(kind = 'page') over visit
            + if(kind = 'page', 0, row_number() over visit) as place
        from {_REQUESTS} semi join matching using (session_id)
        window visit as (partition by session_id order by time, log, line)
    )
    select session_id, time, site, place::bigint as place
    from placed semi join matching using (session_id, log, line)"""
_SEARCH_PARAMETER = r"q|s|query|search(?:[_-]?(?:word|term|text|query|string)s?)?|keywords?|kw|terms?|text"
_SEARCH_PATH = "search|suche|recherche|buscar"
# Where a parameter of that name selects pages, as q does in Drupal, only a search's path makes it a term.
_SEARCHES = rf"""
    with asked as (
        select session_id, time, site, path, regexp_extract(
            query, '(?i)(?:^|&)({_SEARCH_PARAMETER})=([^&]+)', ['name', 'value']) as pair
        from {_REQUESTS}
        where kind in ('page', 'repeat', 'redirect') and upper(coalesce(method, 'GET')) = 'GET'
    ), typed as (
        select *, case
            when coalesce(pair.value, '') = ''
                then regexp_extract(path, '(?i)^(?:/[a-z]{{2}})?/(?:{_SEARCH_PATH})/([^/.]+)/?$', 1)
            when regexp_matches(path, '(?i){_SEARCH_PATH}') or pair.name not in (
                select regexp_extract(url, '(?i)[?&]({_SEARCH_PARAMETER})=[^*]', 1) from stored.urls)
                then pair.value end as text
        from asked
    )
    select session_id, time, site,
        trim(regexp_replace(lower(try(url_decode(replace(text, '+', ' ')))), '\s+', ' ', 'g')) as term
    from typed where text <> '' and term <> ''"""


def kept(database: "DuckDBPyConnection", query: str, **values: Any) -> str:
    """The name of a table with the query's rows, which is made the first time that it is asked for."""
    name = f"t{digest_of(query, values)}"
    # `create table if not exists` would bind the query each time, which takes ten times as long as this.
    if database.execute(f"select getvariable('{name}')").fetchall() == [(None,)]:
        database.execute(f"create or replace table kept.{name} as {query}", values)
        database.execute(f"set variable {name} = true")
    return f"kept.{name}"


def glob_regex(pattern: str) -> str:
    """An RE2 pattern in which `*` stands for any text, and all else for itself."""
    return "(?s:.*)".join(re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", part) for part in pattern.split("*"))


def _matcher(pattern: str) -> dict[str, Any]:
    """A regular expression for a page, however the pattern spells escapes, an index file or a last slash.

    A pattern that does not start with a site matches on every site.
    """
    spellings = []
    for text in dict.fromkeys([pattern, unquote(pattern), re.sub(r"/index\.\w+$", "/", pattern)]):
        stem = text.removesuffix("/*").removesuffix("/")
        spellings.append(glob_regex(stem) + ("(/.*)?" if text.endswith("/*") else "/?"))
    return {"pattern": "|".join(spellings), "has_site": not pattern.startswith(("/", "*"))}


def pages_matching(database: "DuckDBPyConnection", pattern: str) -> str:
    """A table with the url_id of each page that matches, or that the report shows under this name."""
    return kept(database, _PAGES, written=pattern, **_matcher(pattern))


@dataclass(frozen=True)
class Step:
    """A view of a matching page or download, or with a method, a matching request that did not fail."""

    pattern: str
    method: str | None = None

    @classmethod
    def of(cls, text: str) -> "Step":
        """From text that `values.step` has accepted."""
        method, _, pattern = text.partition(" ")
        return cls(pattern, method) if method.isalpha() else cls(text)

    def events(self, database: "DuckDBPyConnection") -> str:
        """SQL for the session_id of each selected event, and its `place` in the order of the visit."""
        if self.method is None:
            return f"""(
                select session_id, {_PLACES} * position as place from whole.page_views
                semi join {pages_matching(database, self.pattern)} using (url_id)
                where selected_view(time, url_id))"""
        values = {"method": self.method, "has_query": "?" in self.pattern, **_matcher(self.pattern)}
        sent = kept(database, _SENT, **values)
        return f"(select session_id, place from {sent} where selected(time, site))"


def searches(database: "DuckDBPyConnection") -> str:
    """A table with the session_id, time, site and `term` of every search on the site, in lower case."""
    return kept(database, _SEARCHES)
