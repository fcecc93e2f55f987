"""How long the server took over the pages that people viewed, where the log has times."""

from dataclasses import dataclass

from footfall.store.query import Database
from footfall.urls import DOWNLOAD

_LISTED = 30
_LEAST_VIEWS = 10  # for a median to mean something
_SLOW_MS = 1000  # a wait that people notice
# A page view is found among the requests by its visit and time, unless another page shares both.
# The time for a download is the visitor's line's, and not the server's.
_PAGES = f"""
    with timed as (
        select session_id, time, any_value(duration_ms) as ms from requests
        where kind = 'page' and duration_ms is not null group by all having count(*) = 1
    ), page as (
        select url_id, url from urls where url = safe_url and not regexp_matches(url, '{DOWNLOAD}'))
    select url, count(*) as views, count(distinct session_id), quantile_cont(ms, [0.5, 0.95]) as times
    from timed join page_views using (session_id, time) join page using (url_id)
    group by rollup (url) having views >= {_LEAST_VIEWS}
    order by url is not null, times[1] desc, url limit {_LISTED + 1}"""


@dataclass(frozen=True)
class PageSpeed:
    url: str
    views: int
    visits: int
    median_ms: float
    p95_ms: float
    is_slow: bool  # its median is a noticeable wait, and twice the site's


@dataclass(frozen=True)
class Speed:
    """The times of all public pages together, and the pages with the longest medians."""

    median_ms: float
    p95_ms: float
    pages: list[PageSpeed]


def read_speed(database: Database) -> Speed:
    has_times = database.sql("from requests where duration_ms is not null limit 1").fetchall()
    if not (rows := has_times and database.sql(_PAGES).fetchall()):
        return Speed(0, 0, [])
    (*_, (median, p95)), *pages = rows
    slow = max(_SLOW_MS, 2 * median)
    return Speed(
        median,
        p95,
        [PageSpeed(url, views, visits, ms[0], ms[1], ms[0] >= slow) for url, views, visits, ms in pages],
    )
