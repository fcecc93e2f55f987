"""The context of the report's templates, read from a store. Nothing in it names a client or is secret."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from footfall.queries.costs import read_costs
from footfall.queries.dimensions import log_span
from footfall.queries.periods import compared_periods
from footfall.queries.speed import read_speed
from footfall.queries.stats import stats
from footfall.report.findings import choose_findings
from footfall.report.sections import flows
from footfall.report.sections.audience import RANKED, by_hour, read_audience
from footfall.report.sections.changes import read_changes
from footfall.report.sections.failures import read_failures
from footfall.report.sections.goals import read_goals
from footfall.report.sections.hidden import read_hidden
from footfall.report.sections.navigation import read_navigation
from footfall.report.sections.profiles import DETAILED, profile_map, read_profiles
from footfall.report.sections.traffic import read_doubt, robots, traffic
from footfall.report.summary import TREES
from footfall.report.table import SHOWN
from footfall.report.workspace import FOLLOWED, NO_PROFILE, WHOLE_SITE, Row, Rows, Workspace
from footfall.settings import Settings
from footfall.store.conditions import DECLARED
from footfall.store.manifest import Manifest, Profiles
from footfall.store.query import Database
from footfall.store.selection import Selection
from footfall.terminal import counted
from footfall.topics.pages.fetched import OUTCOMES

_RULES_OF_A_KIND = 200
_LEAST_CHARTED = 50  # requests; a chart of fewer says less than the tables do
# A visit's weight is shared among the topics that it saw, so that the shares add up.
_TOPIC_VISITS = """
    create table topic_visit as
    select topic_id, period, count(*) as visits, sum(weight) as weight
    from (
        select session_id, topic_id, count(*) / sum(count(*)) over (partition by session_id) as weight
        from page_views join page_topic using (url_id) group by session_id, topic_id
    ) join visit using (session_id) group by all"""
_TOPICS = """
    select topics.*, pages, pages / sum(pages) over () as page_share,
        visits, weight / sum(weight) over () as visit_share
    from topics join (select topic_id, count(*) as pages from page_topic group by 1) using (topic_id)
    join (select topic_id, sum(visits)::bigint as visits, sum(weight) as weight from topic_visit group by 1)
        using (topic_id)
    order by round(weight, 6) desc, topic_id"""
_SUBTOPICS = """
    select topic_id, name, count(distinct url_id) as pages, sum(views)::bigint as views
    from subtopics join url_subtopics using (subtopic_id) semi join page_topic using (url_id)
    join page_count using (url_id)
    group by topic_id, subtopic_id, name order by views desc, subtopic_id"""
_TYPICAL_PAGES = """
    select url_id, safe_url as url, title from pages join urls using (url_id)
    where url_id in (select unnest(typical_url_ids) from topics)"""
_RULES = f"""
    select kind, sentence, count, confidence, lift, needs_content, rank, surprise,
        regexp_replace(antecedent[-1], '^page=', '') as given,
        consequent
    from rules where repeats is null
    qualify row_number() over (partition by kind order by rank) <= {_RULES_OF_A_KIND}
    order by rank"""


def content(
    database: Database,
    manifest: Manifest,
    warnings: Sequence[str],
    selection: Selection | None = None,
    settings: Settings | None = None,
) -> dict[str, Any]:
    """All that the report says of a store that is open with this selection. It fits nothing."""
    settings = settings or Settings.read({}, None, manifest.settings)
    selection = Selection.of(settings, manifest) if selection is None else selection
    manifest = selection.totals(database, manifest)
    if not manifest.is_fresh(manifest.profiles):
        unfitted = Profiles(why_none="`footfall mine` has not run since the store's logs last changed")
        manifest = replace(manifest, profiles=unfitted, topics=None, rules=None, recommender=None)
    workspace = Workspace(database, manifest, settings)
    audience = read_audience(workspace)
    facets, profiles = audience.of(WHOLE_SITE), read_profiles(workspace, audience)
    profile_model = manifest.profiles or Profiles()
    rules = workspace.rows(_RULES) if manifest.rules and manifest.rules.counts else []
    context: dict[str, Any] = {
        "hosts": selection.sites or [host for host in workspace.own_hosts if re.search("[a-z]$", host)],
        "where": list(map(str, selection.where)),
        "files": _without_folders([log.file for log in manifest.logs[:3]], manifest),
        "file_count": len(manifest.logs),
        "warnings": _without_folders(warnings[:12], manifest),
        "warning_count": len(warnings),
        "calendar": workspace.calendar,
        "gap": workspace.settings.session_gap,
        "site": workspace.site,
        "doubt": read_doubt(workspace),
        "followed": FOLLOWED if workspace.site["visits"] > FOLLOWED else None,
        "facets": facets,
        "attributes": RANKED,
        "channel_labels": DECLARED["channel"].labels,
        "links": audience.links,
        "visits": workspace.calendar.series(facets["bar"]),
        "week": by_hour(facets["hour"]),
        "traffic": traffic(workspace),
        "robots": robots(workspace),
        "profile_model": profile_model,
        "tree": TREES[profile_model.tree],
        "profiles": profiles,
        "detailed": DETAILED,
        "unassigned": workspace.cohorts.get(NO_PROFILE),
        "map": profile_map(profiles) if len(profiles) > 1 else None,
        "flows": flows.first_steps(workspace, [profile["profile_id"] for profile in profiles[:DETAILED]]),
        "around": flows.around_pages(workspace),
        "topic_model": manifest.topics,
        "outcomes": OUTCOMES,
        "topics": _topics(workspace) if manifest.topics else [],
        "comparison": workspace.rows("from topic_comparison"),
        "rule_totals": manifest.rules.counts if manifest.rules else {},
        "rules": [rule | {"outcome": _outcome(rule["consequent"])} for rule in rules],
        "rule_counts": workspace.rows("from rule_counts"),
        "evaluation": manifest.recommender and manifest.recommender.evaluation,
        "hidden": read_hidden(workspace),
        "costs": read_costs(database, manifest),
        "speed": read_speed(database),
        "fixes": {**read_failures(workspace, audience.has_referrers), **read_navigation(workspace)},
        "changes": read_changes(workspace),
        "results": read_goals(workspace, selection),
        "previous": _previous(workspace, selection),
    }
    has_charts, context["name"] = context["traffic"]["requests"] >= _LEAST_CHARTED, _name(context)
    return context | {"findings": choose_findings(context), "shown_findings": SHOWN, "has_charts": has_charts}


def _name(context: Mapping[str, Any]) -> str:
    """What the report is of: its sites, or else its first log."""
    sites = [site["name"] for site in context["traffic"]["sites"]]
    named = counted(len(sites), "site") if len(sites) > 2 else " and ".join((sites or context["hosts"])[:2])
    return named or next(iter(context["files"]), "no lines")


def _previous(workspace: Workspace, selection: Selection) -> Row | None:
    """The figures of the period before a selected one, if it is logged. This narrows the views to it."""
    first, last = log_span(workspace.manifest)
    if not first < selection.start <= last:
        return None
    periods = compared_periods(workspace.manifest, selection)
    if not periods.is_logged:
        return None
    earlier = dataclasses.replace(selection, start=periods.previous.start, end=periods.previous.end)
    [figures] = stats(workspace.database, workspace.manifest, earlier).to_pylist()
    names = ("visits", "visitors", "page_views", "bounce_rate")
    return {"period": str(periods.previous)} | {name: figures[name] for name in names}


def _outcome(consequent: str) -> str:
    """A rule's `name=value` in the words of the rest of the report."""
    name, _, value = consequent.partition("=")
    labels = DECLARED[name].labels if name in DECLARED else {}
    return value if name == "page" else f"{name.replace('_', ' ')}: {labels.get(value, value)}"


def _topics(workspace: Workspace) -> Rows:
    workspace.database.execute(_TOPIC_VISITS)
    pages, topics = {page["url_id"]: page for page in workspace.rows(_TYPICAL_PAGES)}, workspace.rows(_TOPICS)
    subtopics = workspace.rows(_SUBTOPICS)
    return [
        topic
        | {
            "typical": [pages[url_id] for url_id in topic["typical_url_ids"][:3]],
            "subtopics": [row for row in subtopics if row["topic_id"] == topic["topic_id"]],
        }
        for topic in topics
    ]


def _without_folders(texts: Sequence[str], manifest: Manifest) -> list[str]:
    """Remove the logs' folders from each text, since they can name the person who ran footfall."""
    folders = {re.sub(r"[^/\\]*$", "", log.file) for log in manifest.logs} - {"", "/"}
    pattern = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return [re.sub(pattern, "", text) for text in texts]
