"""The findings: each section's best ones, as sentences with their figures, ranked by the visits affected."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from footfall.privacy import LEAST_VISITORS
from footfall.queries.costs import Costs
from footfall.report.words import duration, period, size
from footfall.report.workspace import Row
from footfall.terminal import counted, percent, printable

_LEAST_WEIGHT = 0.003  # of all visits
_LEAST_BYTES, _LEAST_BYTE_SHARE = 10**8, 0.25  # before one address's bandwidth is worth a finding
# Each kind's tag, and the part of the report that has more.
_KINDS = {
    "hidden_visitors": ("fix", "hidden"),
    "broken_link": ("fix", "broken"),
    "missing_file": ("fix", "broken"),
    "failing_section": ("fix", "failing"),
    "back_and_forth": ("fix", "to-and-fro"),
    "missing_link": ("fix", "unlinked"),
    "slow_page": ("fix", "slow"),
    "exposed_file": ("risk", "exposed"),
    "hammered_form": ("risk", "hammered"),
    "bandwidth": ("cost", "bandwidth"),
    "visits_change": ("change", "changes"),
    "share_change": ("change", "changes"),
    "failed_search": ("fix", "last-searches"),
    "goal": ("insight", "goals"),
    "dead_end": ("insight", "dead-ends"),
    "largest_profile": ("insight", "profiles"),
    "home_only": ("insight", "traffic"),
    "wanted_topic": ("insight", "topics"),
    "ai_crawlers": ("insight", "ai"),
    "robots": ("insight", "robots"),
    "rule": ("insight", "rules"),
}


@dataclass(frozen=True)
class Finding:
    """A claim, and evidence of the form "`count` of `total`, against a share of `baseline` elsewhere"."""

    kind: str
    claim: str
    evidence: str
    weight: float  # visits touched, times how much an owner can do about it
    visits: int = 0  # by people
    subject: str | None = None  # the page, profile, topic or robot that it is about
    count: int | None = None
    total: int | None = None
    baseline: float | None = None

    @property
    def sentence(self) -> str:
        return printable(f"{self.claim} {self.evidence}")

    @property
    def share(self) -> float | None:
        return self.count / self.total if self.count is not None and self.total else None

    @property
    def tag(self) -> str:
        return _KINDS[self.kind][0]

    @property
    def section(self) -> str:
        return _KINDS[self.kind][1]


def choose_findings(content: Mapping[str, Any]) -> list[Finding]:
    """All that are worth saying, the weightiest first."""
    # What touches no visit is weighed as a share of them all.
    scale = max(1, content["site"]["visits"] + content["hidden"]["views"])
    found = [*_broken(content["fixes"]), *_navigation(content["fixes"]), *_speed(content)]
    if not content["where"]:  # which leaves out the requests that are in no visit
        found += [*_costs(content["costs"], scale), *_readers(content, scale)]
    if not content["hidden"]["is_most"]:  # or else the visits that are known stand for no one
        found += [*_changes(content["changes"]), *_results(content), *_insights(content)]
    found = [finding for finding in found if finding.weight >= _LEAST_WEIGHT * scale]
    return sorted(found, key=lambda finding: -finding.weight)


def _broken(fixes: Mapping[str, Any]) -> Iterator[Finding]:
    named = [link for link in fixes["broken"] if link["people"] >= LEAST_VISITORS]
    for link in {link["is_page"]: link for link in reversed(named)}.values():
        name, visitors = link["name"], link["visitors"]
        evidence = f"{visitors:,} visitors got “not found” for it"
        evidence += "" if fixes["has_referrers"] else " just after another page"
        for source in [source for source in link["sources"][:1] if source["source"] != "…"]:
            some = "all" if source["visitors"] == visitors else f"{source['visitors']:,}"
            evidence += f", {some} of them {'from' if fixes['has_referrers'] else 'after'} {source['source']}"
        where = "" if any(source["is_own"] for source in link["sources"]) else " on other sites"
        if not link["is_page"]:
            claim = f"Pages{where} need {name}, which is missing."
        elif fixes["has_referrers"]:
            claim = f"Links{where} to {name} are broken."
        else:
            claim = f"People ask for {name}, which is missing."
        kind, gravity = ("broken_link", 10) if link["is_page"] else ("missing_file", 2)
        yield Finding(kind, claim, f"{evidence}.", gravity * visitors, link["visits"], name, visitors)
    for row in fixes["failing"][:1]:
        claim = f"Requests under {row['section']} often fail."
        evidence = (
            f"{percent(row['share'])} of people's requests for pages there got an error, most with status "
            f"{row['status']}, against {percent(row['others'])} elsewhere."
        )
        figures = (row["visits"], row["section"], row["count"], row["count"] + row["views"], row["others"])
        yield Finding("failing_section", claim, evidence, 8 * row["visitors"], *figures)


def _navigation(fixes: Mapping[str, Any]) -> Iterator[Finding]:
    for row in fixes["dead_ends"][:1]:
        evidence = (
            f"Of the {row['reached']:,} times that someone came to it from another page, "
            f"{percent(row['share'])} ended the visit, against {percent(row['others'])} for other pages."
        )
        weight = 3 * row["visitors"] * (row["share"] - row["others"])
        figures = (row["count"], row["url"], row["count"], row["reached"], row["others"])
        yield Finding("dead_end", f"Visits often end at {row['url']}.", evidence, weight, *figures)
    for row in fixes["to_and_fro"][:1]:
        claim = f"People go back and forth between {row['url']} and {row['other_url']}."
        evidence = f"{row['count']:,} of the {row['moved']:,} visits that move between them open both twice in a row."
        figures = (row["count"], row["url"], row["count"], row["moved"], row["others"])
        yield Finding("back_and_forth", claim, evidence, 3 * row["visitors"], *figures)
    for row in (fixes["unlinked"] or [])[:1]:
        claim = f"{row['url']} needs a link to {row['other_url']}."
        evidence = f"{percent(row['share'])} of its {row['visits']:,} visits see that page too, and neither links to the other."
        figures = (row["count"], row["url"], row["count"], row["visits"], row["others"])
        yield Finding("missing_link", claim, evidence, 2 * row["visitors"], *figures)


def _speed(content: Mapping[str, Any]) -> Iterator[Finding]:
    for page in [page for page in content["speed"].pages if page.is_slow][:1]:
        evidence = (
            f"Half of its {page.views:,} views took {duration(page.median_ms / 1000)} or more and one in twenty "
            f"{duration(page.p95_ms / 1000)}, against a median of {duration(content['speed'].median_ms / 1000)} for all pages."
        )
        yield Finding(
            "slow_page", f"{page.url} is slow.", evidence, 3 * page.visits, page.visits, page.url, page.views
        )


def _costs(costs: Costs, scale: int) -> Iterator[Finding]:
    for file in costs.exposed[:1]:
        evidence = f"The server answered {counted(file.requests, 'request')} for it, from {_addresses(file.clients)}."
        claim = f"{file.url} looks private, yet is open to the web."
        yield Finding("exposed_file", claim, evidence, 3 * scale, 0, file.url, file.requests)
    for form in costs.hammered[:1]:
        claim = f"The {'login' if form.is_login else 'form'} at {form.url} is being hammered."
        evidence = (
            f"It got {form.posts:,} POSTs from {_addresses(form.clients)}, "
            f"up to {form.most_in_a_day:,} in a day from one."
        )
        weight = min(scale, form.posts / 10) * (1 if form.is_login else 0.3)
        yield Finding("hammered_form", claim, evidence, weight, 0, form.url, form.posts)
    for heavy in costs.heaviest[:1]:
        if heavy.bytes >= max(_LEAST_BYTES, _LEAST_BYTE_SHARE * costs.bytes):
            claim = f"{heavy.url} takes {percent(heavy.bytes / costs.bytes)} of the bandwidth."
            evidence = f"That is {size(heavy.bytes)} of {size(costs.bytes)}, in {counted(heavy.requests, 'request')}."
            weight = scale * heavy.bytes / costs.bytes
            yield Finding("bandwidth", claim, evidence, weight, 0, heavy.url, heavy.bytes, costs.bytes)


def _addresses(count: int) -> str:
    return f"{count:,} address{'' if count == 1 else 'es'}"


def _readers(content: Mapping[str, Any], scale: int) -> Iterator[Finding]:
    """People against robots. Any page that went behind a proxy may have gone to a person."""
    hidden, robots, makers = content["hidden"], content["robots"], content["costs"].ai
    views = content["site"]["views"] + hidden["views"]
    if hidden["is_most"]:
        evidence = (
            f"{hidden['views']:,} of the {views:,} pages that went to no known robot went through a proxy or CDN, "
            "and the log does not say to whom."
        )
        claim = "How many people visit is unknown."
        yield Finding("hidden_visitors", claim, evidence, 2 * scale, 0, None, hidden["views"], views)
    if (requests := sum(maker.requests for maker in makers)) >= max(10, 0.02 * views):
        sent = sum(maker.visits for maker in makers)
        evidence = (
            f"They took {size(sum(maker.bytes for maker in makers))}, and {makers[0].name} made the most."
        )
        if content["fixes"]["has_referrers"] and not hidden["is_most"]:
            evidence += f" AI assistants sent {counted(sent, 'visit')}."
        claim = f"AI crawlers made {counted(requests, 'request')}."
        weight = 0.5 * min(1, requests / max(1, views)) * scale
        yield Finding("ai_crawlers", claim, evidence, weight, sent, makers[0].name, requests)
    if robots["count"] > views > 0:
        evidence = f"They fetched {counted(robots['count'], 'page')}, and people {'at most ' if hidden['views'] else ''}{views:,}."
        figures = (0, None, robots["count"], robots["count"] + views)
        yield Finding("robots", "Robots read more than people do.", evidence, 0.05 * scale, *figures)


def _changes(changes: Mapping[str, Any] | None) -> Iterator[Finding]:
    if not changes:
        return
    site, (first, middle, last) = changes["site"], changes["dates"]

    def counts(row: Row) -> str:
        return f"{counted(row['latest'], 'visit')} from {period(middle, last)}, against {row['before']:,} from {period(first, middle)}"

    change = abs(site["latest"] - site["before"])
    # Unless the periods are whole weeks, a weekend would explain it.
    if site["is_clear"] and changes["days"] % 7 == 0 and change >= 0.15 * site["before"]:
        by = f" by {abs(site['latest'] / site['before'] - 1):.0%}" if site["before"] else ""
        claim = f"Visits are {'up' if site['latest'] > site['before'] else 'down'}{by}."
        figures = (site["latest"], None, site["latest"], site["before"])
        yield Finding("visits_change", claim, f"{counts(site)}.", change, *figures)
    moved = [row for row in changes["profiles"] + changes["topics"] if row["trend"] in ("Gaining", "Losing")]
    for row in moved[:1]:
        before, latest = (row[when] / site[when] for when in ("before", "latest"))
        claim = f"“{row['name']}” is {row['trend'].lower()} ground."
        evidence = f"{counts(row)}. Its share went from {percent(before)} to {percent(latest)}."
        weight = 3 * abs(latest - before) * max(site["before"], site["latest"])
        behind = (row["latest"], row["name"], row["latest"], site["latest"], before)
        yield Finding("share_change", claim, evidence, weight, *behind)


def _results(content: Mapping[str, Any]) -> Iterator[Finding]:
    results, visits = content["results"], content["site"]["visits"]
    for row in [goal for goal in results["goals"] if goal["visits"]][:1]:
        claim = f"{percent(row['goal_rate'])} of visits reach the goal “{row['goal']}”."
        evidence = f"That is {row['visits']:,} of {visits:,}."
        yield Finding(
            "goal", claim, evidence, 0.4 * visits, row["visits"], row["goal"], row["visits"], visits
        )
    for row in [term for term in results["last_searches"] if term["is_clear"]][:1]:
        evidence = f"{row['exits']:,} of {row['visits']:,} visits ended there, against {percent(row['others'])} after other terms."
        figures = (row["exits"], row["name"], row["exits"], row["visits"], row["others"])
        claim = f"People leave after searching for “{row['name']}”."
        yield Finding("failed_search", claim, evidence, 5 * row["exits"], *figures)


def _insights(content: Mapping[str, Any]) -> Iterator[Finding]:
    visits = content["site"]["visits"]
    for row in [row for row in content["profiles"][:1] if row["differences"] and "…" not in row["name"]]:
        claim = f"The largest profile, with {percent(row['share'])} of visits, is “{row['name']}”."
        evidence = " ".join(
            f"{percent(trait['share'])} {trait['phrase']}{' ' + trait['url'] if trait['url'] else ''}, "
            f"against {percent(trait['others'])} of other visits."
            for trait in row["differences"][:2]
        )
        figures = (row["visits"], row["name"], row["visits"], visits)
        yield Finding("largest_profile", claim, evidence, 0.5 * row["visits"], *figures)
    if (count := content["traffic"]["home_only"]) >= max(20, 0.25 * visits):
        claim = f"{percent(count / visits)} of visits never get past the home page."
        evidence = f"{count:,} of {visits:,} saw it and nothing else."
        yield Finding("home_only", claim, evidence, 0.3 * count, count, None, count, visits)
    wanted = [row for row in content["topics"] if row["visit_share"] >= 2 * row["page_share"]]
    for row in [row for row in wanted if row["visits"] >= 20][:1]:
        claim = f"“{row['name']}” is wanted more than it is written about."
        evidence = f"Its pages are {percent(row['page_share'])} of the viewed pages with a topic, and draw {percent(row['visit_share'])} of their visits."
        weight = 0.7 * row["visits"] * (1 - row["page_share"] / row["visit_share"])
        yield Finding(
            "wanted_topic", claim, evidence, weight, row["visits"], row["name"], row["visits"], visits
        )
    for row in [rule for rule in content["rules"] if rule["kind"] != "attribute" and rule["surprise"]][:1]:
        claim = f"{row['given']} goes with {row['outcome']}."
        behind = (row["count"], row["given"], row["count"], round(row["count"] / row["confidence"]))
        yield Finding(
            "rule", claim, row["sentence"], 0.3 * row["count"], *behind, row["confidence"] / row["lift"]
        )
