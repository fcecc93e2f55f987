"""The latest period against the one before."""

from datetime import timedelta
from statistics import median
from typing import Any

from footfall.report.workspace import Row, Rows, Workspace, differs

_BY_PERIOD = """
    select {columns},
        coalesce(sum(visits) filter (period = 1), 0)::bigint as before,
        coalesce(sum(visits) filter (period = 0), 0)::bigint as latest
    from {table} where period is not null group by all"""
_PERIODS = """
    create table period_count as
    select period, profile_id, count(*) as visits, count(distinct visitor) as visitors
    from visit where period is not null group by period, rollup (profile_id)"""
_PROFILES = _BY_PERIOD.format(
    columns="profile_id, name, sum(visitors) / sum(visits) as independence",
    table="period_count join profiles using (profile_id)",
)
_SITE = _BY_PERIOD.format(
    columns="sum(visitors) / sum(visits) as independence",
    table="(from period_count where profile_id is null)",
)
_TOPICS = _BY_PERIOD.format(columns="topic_id, name", table="topic_visit join topics using (topic_id)")
_PAGES = _BY_PERIOD.format(
    columns="url_id, url, title",
    table="page_count join (select url_id, url, title from page where is_public) using (url_id)",
)
_DAYS = """
    select sum(count)::bigint as count
    from hit_count, (select max(last) as latest from hit_count where period(last) = 0)
    where period(last) >= 0 group by (epoch(latest - last) / 86400).floor()"""


def read_changes(workspace: Workspace) -> dict[str, Any] | None:
    """Compare the two periods, or None if they have no people. With topics, it needs `topic_visit`."""
    days, last = workspace.calendar.period_days, workspace.calendar.last
    if not days or not last:
        return None
    workspace.database.execute(_PERIODS)
    site = workspace.rows(_SITE)[0]
    if not site["before"] and not site["latest"]:
        return None
    daily = [day["count"] for day in workspace.rows(_DAYS)]
    usual = median(daily)
    # On a quiet site, a day without requests is just that.
    missing = 2 * days - sum(count >= 0.03 * usual for count in daily) if usual >= 100 else 0

    def compared(query: str, most: int) -> Rows:
        excess = f"abs(latest * {site['before']} - before * {site['latest']})"
        rows = workspace.rows(f"from ({query}) order by {excess} desc, 1 limit {most}")
        return [row | {"trend": _trend(row, site, missing > 0)} for row in rows]

    cases = (site["before"] + site["latest"]) * site["independence"]
    return {
        "days": days,
        "dates": [last - timedelta(days=days * periods) for periods in (2, 1, 0)],
        "missing_days": missing,
        "site": site | {"is_clear": not missing and differs(_latest_share(site), cases, 0.5, 1e12)},
        "profiles": compared(_PROFILES, 60),
        "topics": compared(_TOPICS, 60) if workspace.manifest.topics else [],
        "pages": [page for page in compared(_PAGES, 100) if page["trend"]][:10],
    }


def _latest_share(row: Row) -> float:
    return float(row["latest"] / (row["before"] + row["latest"]))


def _trend(row: Row, site: Row, lacks_days: bool) -> str | None:
    """A word for a share of visits that moved significantly, and by a fifth or more.

    It is Gaining or Losing only if the visits themselves went the same way, and can be compared.
    """
    if not site["before"] or not site["latest"]:
        return None
    before, latest = (row[when] / site[when] for when in ("before", "latest"))
    independence = row.get("independence", site["independence"])  # one person's visits are one case
    if max(before, latest) < 1.2 * min(before, latest) or not differs(
        before, site["before"] * independence, latest, site["latest"] * independence
    ):
        return None
    if lacks_days or (latest - before) * (row["latest"] - row["before"]) <= 0:
        return "Larger share" if latest > before else "Smaller share"
    return "Gaining" if latest > before else "Losing"
