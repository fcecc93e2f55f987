"""The short summary that the terminal shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from footfall.privacy import LEAST_VISITORS
from footfall.report.accounting import MEANINGS, NAMELESS_SITE, accounting, are_people_unknown
from footfall.store.manifest import Manifest, Profiles, Rules, Sessions, Topics
from footfall.terminal import counted, printable

Rows: TypeAlias = Sequence[Mapping[str, Any]]
_SHOWN = 12
PROFILES = """
    select profile_id, name, sessions,
        sessions / (select count(*) from stored.sessions where robot is null) as share,
        stability, entry_url, usual_path, exit_url, medoid_session_id, group_id, group_name
    from profiles join profile_sizes using (profile_id)
    order by sessions desc, profile_id"""
TOPICS = """
    select topics.*, pages, pages / sum(pages) over () as page_share,
        views / sum(views) over () as view_share
    from topics join (
        select topic_id, count(distinct url_id) as pages, count(*) as views
        from page_views join url_topics using (url_id)
            semi join (from sessions where robot is null) using (session_id)
        group by topic_id
    ) using (topic_id)
    order by views desc, topic_id"""
RULES = "select sentence from rules where surprise is distinct from 0 order by rank limit 3"
TREES = {"path": "URL paths", "together": "pages visited together", "topics": "page content"}


def summaries(manifest: Manifest, rows: Mapping[str, Rows]) -> list[str]:
    """Paragraphs on the findings, the lines, any sites and each model.

    `rows` has the findings, and the rows of the three queries above.
    """
    found = [f"  {finding['sentence']}" for finding in rows["findings"]]
    parts = ["\n".join(["What stands out:", *found])] if found else []
    parts += [lines_summary(manifest), *_sites_summary(manifest.sessions)]
    if manifest.profiles and manifest.is_fresh(manifest.profiles):
        parts.append(_profiles_summary(manifest.profiles, manifest.sessions.counts.people, rows["profiles"]))
        if manifest.topics:
            parts.append(_topics_summary(manifest.topics, rows["topics"]))
        if manifest.rules and manifest.rules.counts:
            parts.append(_rules_summary(manifest.rules, rows["rules"]))
    return parts


def lines_summary(manifest: Manifest) -> str:
    counts, sessions = accounting(manifest), manifest.sessions.counts
    read, views, rejected = sum(counts.values()), counts.pop("page"), counts.pop("rejected")
    people = f"{counted(sessions.people, 'session')} by people, {sessions.robots:,} by robots."
    if are_people_unknown(sessions.kinds):
        known = f" {sessions.people:,} went round it, and" if sessions.people else ""
        people = (
            f"Sessions by people: unknown, as a proxy hides them.{known} {sessions.robots:,} were by robots."
        )
    lines = [
        f"Read {counted(read, 'line')}: {counted(views, 'page view')}, "
        f"{sum(counts.values()):,} set aside, {rejected:,} rejected.",
        *(f"{count:>{len(f'{read:,}') + 5},}  {MEANINGS[kind][0]}" for kind, count in counts.items()),
        people,
    ]
    return "\n".join(lines)


def _sites_summary(sessions: Sessions) -> list[str]:
    """A paragraph if people visit several sites. Anyone can make up a host, so rare ones go unnamed."""
    people, counts = sessions.counts.people, Counter[str]()
    for site, count in sorted(sessions.counts.sites.items()):
        counts[site or sessions.sites.default or NAMELESS_SITE] += count
    shown = [(site, count) for site, count in counts.most_common(_SHOWN) if count >= LEAST_VISITORS]
    if len(shown) < 2:
        return []
    rest = [(f"({counted(len(counts) - len(shown), 'smaller site')})", people - sum(dict(shown).values()))]
    lines = [
        f"Found {len(counts):,} sites. To see one alone, give --host.",
        f"{'sessions':>15} {'share':>6}  site",
    ]
    lines += [
        f"{count:>15,} {count / people:>6.1%}  {printable(site, 56)}" for site, count in shown + rest if count
    ]
    return ["\n".join(lines)]


def _profiles_summary(model: Profiles, people: int, profiles: Rows) -> str:
    if not profiles:
        return f"Found no profiles: {model.why_none}."
    found, smaller = counted(len(profiles), "profile"), "profile"
    if len(profiles) > _SHOWN and profiles[0]["group_id"]:
        profiles, smaller = _groups(profiles), "group"
        found += f" in {counted(len(profiles), 'group')}"
    lines = [
        f"Found {found} (method {model.method}, by {TREES[model.tree]}):",
        f"{'#' if smaller == 'profile' else '':>5} {'sessions':>9} {'share':>6}  name",
    ]
    lines += [
        f"{row['profile_id']:>5} {row['sessions']:>9,} {row['share']:>6.1%}  {printable(row['name'], 56)}"
        for row in profiles[:_SHOWN]
    ]
    sizes = [row["sessions"] for row in profiles]
    rest = {
        counted(len(sizes) - _SHOWN, f"smaller {smaller}"): sum(sizes[_SHOWN:]),
        "in no profile": people - sum(sizes),
    }
    lines += [f"{count:>15,} {count / people:>6.1%}  ({label})" for label, count in rest.items() if count]
    return "\n".join(lines)


def _groups(profiles: Rows) -> Rows:
    """The groups of similar profiles as rows like theirs, the largest first."""
    groups = list[dict[str, Any]]()
    for group_id, name in dict.fromkeys((row["group_id"], row["group_name"]) for row in profiles):
        members = [row for row in profiles if row["group_id"] == group_id]
        sums = {figure: sum(row[figure] for row in members) for figure in ("sessions", "share")}
        label = f"{printable(name, 40)} ({counted(len(members), 'profile')})"
        groups.append({"profile_id": "", "name": label, **sums})
    return sorted(groups, key=lambda group: -group["sessions"])


def _topics_summary(model: Topics, topics: Rows) -> str:
    pages = counted(model.outcomes.get("read", 0), "page")
    read = f"{pages} with text, which had {model.coverage:.0%} of page views"
    if not topics:
        return f"Found no topics in the {read}."
    lines = [
        f"Found {counted(len(topics), 'topic')} in the {read}:",
        f"{'#':>5} {'pages':>9} {'views':>6}  name",
    ]
    lines += [
        f"{row['topic_id']:>5} {row['pages']:>9,} {row['view_share']:>6.1%}  {printable(row['name'], 56)}"
        for row in topics[:_SHOWN]
    ]
    if len(topics) > _SHOWN:
        lines.append(f"{'':>23}({len(topics) - _SHOWN} more)")
    return "\n".join(lines)


def _rules_summary(model: Rules, leading: Rows) -> str:
    found = sum(kind.found for kind in model.counts.values())
    kept = sum(kind.kept for kind in model.counts.values())
    if not found:
        return "Found no rules."
    count = counted(found, "rule") + (f" and kept the strongest {kept:,}" if kept < found else "")
    if not leading:
        return f"Found {count}, with no surprise."
    return "\n".join(
        [f"Found {count}, such as:", *(f"  {printable(row['sentence'], 300)}" for row in leading)]
    )
