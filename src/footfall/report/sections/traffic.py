"""The plain counts: time, pages, campaigns, status codes, robots, and how sure the count of people is."""

from http import HTTPStatus
from typing import Any

from footfall.privacy import LEAST_VISITORS
from footfall.privacy.sql import KEYS, PEOPLE
from footfall.report.accounting import MEANINGS, accounting
from footfall.report.sections.sites import read_sites
from footfall.report.workspace import LISTED, Rows, Workspace, grouped, masked
from footfall.urls import DOWNLOAD, HOME

_CLASSES = {
    "ai": "AI crawlers",
    "search": "Search engines",
    "crawler": "Other crawlers",
    "disguised": "Disguised as browsers",
    "tool": "Scripts and tools",
    "monitor": "Uptime monitors",
    "feed": "Feed readers",
    "named": "Named by --robot",
    "preview": "Link previews",
    "scanner": "Security scanners",
}
_CHARTED = ("page", "robot", "hidden", "error")
_PHRASES = {status.value: status.phrase for status in HTTPStatus} | {499: "Client left"}
_OVER_TIME = f"""
    select if(kind in {_CHARTED}, kind, 'other') as kind, bar(time) as name, sum(count)::bigint as count
    from hit_count group by all"""
# Rare tags are pooled, since mailing tools put a recipient's id in them.
_CAMPAIGNS = f"""
    with tagged as (
        select campaign, concat_ws(' · ', campaign, source) as pair, visitor, {KEYS}
        from (select session_id, campaign, source from sessions where campaign is not null)
        join visit using (session_id)
    )
    select case
        when pair in (select pair from tagged group by 1 having {PEOPLE} >= $least) then pair
        when campaign in (select campaign from tagged group by 1 having {PEOPLE} >= $least) then campaign
        else '(tags of fewer than {LEAST_VISITORS} people)' end as name,
        count(*) as count, count(distinct visitor) as visitors, {PEOPLE} as people
    from tagged group by name order by count desc, name limit {LISTED}"""
_ROBOTS = """
    select robot_class as class, if(robot = 'disguised', robot_reason, robot) as name,
        sum(views)::bigint as count, count(*) as visits
    from sessions where robot is not null group by all
    order by count desc, name, class"""
_FETCHED_BY_AI = """
    select safe_url as url, sum(count)::bigint as count
    from (select url_id, count(*) as count from page_views
        semi join (from sessions where robot_class = 'ai') using (session_id) group by url_id)
    join urls using (url_id) group by safe_url order by count desc, safe_url limit 10"""
_HOME_ONLY = (
    f"select coalesce(sum(bounces), 0)::bigint as count from page where regexp_matches(true_url, '{HOME}')"
)
# Each verdict is wrong with the chance that the model gives, so these are the expected errors either way.
_DOUBTS = """
    select robot is null as is_counted, coalesce(person_reason, robot_reason) as reason, count(*) as visits,
        sum(if(robot is null, 1 - person_probability, person_probability)) as errors
    from sessions where person_probability between 0.005 and 0.995
    group by all order by round(errors, 6) desc, reason"""


def traffic(workspace: Workspace) -> dict[str, Any]:
    def pages(by: str, where: str = "true") -> Rows:
        return workspace.rows(
            f"""select * exclude (true_url), {by} as count from page where is_public and {by} > 0 and {where}
            order by {by} desc, url_id limit {LISTED}"""
        )

    least = workspace.least_people
    by_kind = grouped(workspace.rows(_OVER_TIME), "kind")
    series = {kind: workspace.calendar.series(by_kind[kind]) for kind in (*_CHARTED, "other")}
    counts, is_download = accounting(workspace.manifest), f"regexp_matches(url, '{DOWNLOAD}')"
    sizes = dict(workspace.database.sql("select kind, sum(bytes) from hit_count group by 1").fetchall())
    statuses = workspace.rows(
        "select status, sum(count)::bigint as count from hit_count group by 1 order by 2 desc, 1"
    )
    return {
        "sites": read_sites(workspace),
        "pages": pages("visits", f"not {is_download}"),
        "downloads": pages("visits", is_download),
        "entries": pages("entries"),
        "exits": pages("exits"),
        "home_only": workspace.rows(_HOME_ONLY)[0]["count"],
        "campaigns": masked(workspace.rows(_CAMPAIGNS, least=least), "name"),
        "statuses": [
            row | {"name": f"{row['status']} {_PHRASES.get(row['status'], '')}"}
            for row in statuses[:LISTED]
            if row["status"] is not None
        ],
        "requests": sum(row["count"] for row in statuses),
        "bytes": sum(filter(None, sizes.values())),
        "accounting": [
            {"kind": kind, "name": MEANINGS[kind][0], "meaning": MEANINGS[kind][1]}
            | {"count": count, "bytes": sizes.get(kind)}
            for kind, count in counts.items()
        ],
        "silent_bars": sum(1 for counts in zip(*series.values(), strict=True) if not any(counts)),
        "series": series,
    }


def robots(workspace: Workspace) -> dict[str, Any]:
    workspace.database.execute(f"create table robot as {_ROBOTS}")
    classes = workspace.rows(
        "select class, sum(columns('count|visits'))::bigint from robot group by 1 order by 2 desc, 1"
    )
    named = workspace.rows(
        f"""from robot qualify row_number() over (
            partition by class = 'ai' order by count desc, name, class) <= {LISTED}
        order by count desc, name, class"""
    )
    ai = grouped(named, "class")["ai"]
    return {
        "classes": [row | {"name": _CLASSES[row["class"]]} for row in classes],
        "by_class": {row["class"]: row["count"] for row in classes},
        "count": sum(row["count"] for row in classes),
        "visits": sum(row["visits"] for row in classes),
        "ai": masked(ai, "name"),
        "others": masked(
            [row | {"class": _CLASSES[row["class"]]} for row in named if row["class"] != "ai"], "name"
        ),
        "taken": workspace.rows(_FETCHED_BY_AI) if ai else [],
    }


def read_doubt(workspace: Workspace) -> dict[str, Any]:
    """The range of visits by people, and the kind of visit that adds most to each end of it."""
    rows, count = workspace.rows(_DOUBTS), workspace.site["visits"]
    counted, left_out = ([row for row in rows if row["is_counted"] == side] for side in (True, False))
    fewer, more = (round(sum(row["errors"] for row in side)) for side in (counted, left_out))
    return {
        "low": count - fewer,
        "high": count + more,
        "counted": counted[0] if fewer else None,
        "left_out": left_out[0] if more else None,
    }
