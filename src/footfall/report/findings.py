"""The findings of the first screen: each section's best one, ranked by the visits that it affects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from footfall.privacy import LEAST_VISITORS
from footfall.report.workspace import Row
from footfall.terminal import counted, percent, printable

_SHOWN = 5


@dataclass(frozen=True)
class Finding:
    kind: str  # fix, change or insight
    section: str  # where the report has more
    claim: str
    evidence: str
    weight: float  # visits touched, times how much an owner can do about it


def choose_findings(content: Mapping[str, Any]) -> list[Finding]:
    candidates = [*_faults(content["fixes"]), *_changes(content["changes"]), *_insights(content)]
    candidates = [finding for finding in candidates if finding.weight >= 0.003 * content["site"]["visits"]]
    return sorted(candidates, key=lambda finding: -finding.weight)[:_SHOWN]


def _short(text: str) -> str:
    return printable(text, 70)


def _faults(fixes: Mapping[str, Any]) -> Iterator[Finding]:
    for link in [link for link in fixes["broken"] if link["people"] >= LEAST_VISITORS][:1]:
        name, source = _short(link["name"]), _short(link["sources"][0]["source"])
        claim = f"Links to {name} are broken." if link["is_page"] else f"Pages need {name}, which is missing."
        evidence = f"{link['visitors']:,} visitors got “not found” for it, most often from {source}."
        yield Finding("fix", "broken", claim, evidence, link["visitors"] * (10 if link["is_page"] else 2))
    for section in fixes["failing"][:1]:
        evidence = (
            f"{percent(section['share'])} of people's requests under it fail, most with status {section['status']}, "
            f"against {percent(section['others'])} elsewhere."
        )
        claim = f"Requests for {_short(section['section'])} fail more than others."
        yield Finding("fix", "failing", claim, evidence, 8 * section["visitors"])
    for page in fixes["dead_ends"][:1]:
        evidence = (
            f"Of the {page['reached']:,} times that someone clicked through to it, {percent(page['share'])} ended "
            f"the visit, against {percent(page['others'])} for other pages."
        )
        weight = 3 * page["visitors"] * (page["share"] - page["others"])
        yield Finding("fix", "dead-ends", f"Visits end at {_short(page['url'])}.", evidence, weight)
    for pair in fixes["to_and_fro"][:1]:
        claim = f"People go back and forth between {_short(pair['url'])} and {_short(pair['other_url'])}."
        evidence = f"{pair['count']:,} of the {pair['moved']:,} visits that move between them open both twice in a row."
        yield Finding("fix", "to-and-fro", claim, evidence, 3 * pair["visitors"])
    for pair in (fixes["unlinked"] or [])[:1]:
        claim = f"{_short(pair['url'])} needs a link to {_short(pair['other_url'])}."
        evidence = f"{percent(pair['share'])} of its {pair['visits']:,} visits see that page too, and neither links to the other."
        yield Finding("fix", "unlinked", claim, evidence, 2 * pair["visitors"])


def _changes(changes: Mapping[str, Any] | None) -> Iterator[Finding]:
    if not changes:
        return
    site, period = changes["site"], "day" if changes["days"] == 1 else f"{changes['days']} days"

    def counts(row: Row) -> str:
        return f"{counted(row['latest'], 'visit')} in the last {period}, against {row['before']:,} in the {period} before"

    change = abs(site["latest"] - site["before"])
    # Unless the periods are whole weeks, a weekend would explain it.
    if site["is_clear"] and changes["days"] % 7 == 0 and change >= 0.15 * site["before"]:
        by = f" by {abs(site['latest'] / site['before'] - 1):.0%}" if site["before"] else ""
        claim = f"Visits are {'up' if site['latest'] > site['before'] else 'down'}{by}."
        yield Finding("change", "changes", claim, f"{counts(site)}.", change)
    for row in [row for row in changes["profiles"] + changes["topics"] if row["is_clear"]][:1]:
        before, latest = (row[when] / site[when] for when in ("before", "latest"))
        claim = f"“{_short(row['name'])}” is {'gaining' if latest > before else 'losing'} ground."
        evidence = f"{counts(row)}: from {percent(before)} to {percent(latest)} of all visits."
        weight = 3 * abs(latest - before) * max(site["before"], site["latest"])
        yield Finding("change", "changes", claim, evidence, weight)


def _insights(content: Mapping[str, Any]) -> Iterator[Finding]:
    site, robots = content["site"], content["robots"]
    for profile in [profile for profile in content["profiles"][:1] if profile["differences"]]:
        claim = f"The largest profile, with {percent(profile['share'])} of visits, is “{_short(profile['name'])}”."
        evidence = " ".join(
            f"{percent(trait['share'])} {trait['phrase']}{' ' + _short(trait['url']) if trait['url'] else ''}, "
            f"against {percent(trait['others'])} of other visits."
            for trait in profile["differences"][:2]
        )
        yield Finding("insight", f"profile-{profile['profile_id']}", claim, evidence, 0.5 * profile["visits"])
    if (hub_only := content["profile_model"].hub_only) >= max(20, 0.25 * site["visits"]):
        claim = f"{percent(hub_only / site['visits'])} of visits never get past the home page."
        evidence = f"{hub_only:,} visits saw only that, or other hubs that lead everywhere, so they show no interest."
        yield Finding("insight", "traffic", claim, evidence, 0.3 * hub_only)
    wanted = [
        row
        for row in content["topics"]
        if row["visit_share"] >= 2 * row["page_share"] and row["visits"] >= 20
    ]
    for topic in wanted[:1]:
        claim = f"“{_short(topic['name'])}” is wanted more than it is written about."
        evidence = f"Its pages are {percent(topic['page_share'])} of those with a topic, and draw {percent(topic['visit_share'])} of their visits."
        weight = 0.7 * topic["visits"] * (1 - topic["page_share"] / topic["visit_share"])
        yield Finding("insight", "topics", claim, evidence, weight)
    if (ai_pages := robots["by_class"].get("ai", 0)) >= max(10, 0.02 * site["views"]):
        leader = robots["ai"][0]
        evidence = f"{_short(leader['name'])} took {leader['count']:,} of them. People viewed {counted(site['views'], 'page')}."
        weight = 0.5 * min(1, ai_pages / max(1, site["views"])) * max(1, site["visits"])
        yield Finding(
            "insight", "robots", f"AI crawlers fetched {counted(ai_pages, 'page')}.", evidence, weight
        )
    if robots["count"] > site["views"] > 0:
        evidence = f"They fetched {counted(robots['count'], 'page')}, and people {site['views']:,}. They are left out of the visits here."
        claim = "Robots read more than people do."
        yield Finding("insight", "robots", claim, evidence, 0.05 * site["visits"])
    for rule in [rule for rule in content["rules"] if rule["kind"] != "attribute" and rule["surprise"]][:1]:
        claim = f"{_short(rule['given'])} goes with {_short(rule['outcome'])}."
        yield Finding("insight", "rules", claim, printable(rule["sentence"], 300), 0.3 * rule["count"])
