"""The short summary that the terminal shows."""

from collections.abc import Mapping, Sequence
from typing import Any

from footfall.report.accounting import MEANINGS, accounting
from footfall.store.manifest import Manifest
from footfall.terminal import counted, printable

_SHOWN = 12
PROFILES = """
    select profile_id, name, sessions,
        sessions / (select count(*) from stored.sessions where robot is null) as share,
        stability, entry_url, usual_path, exit_url, medoid_session_id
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
RULES = "select arg_min(sentence, rank) as sentence from rules group by kind order by kind"
TREES = {"path": "URL paths", "together": "pages visited together", "topics": "page content"}


def lines_summary(manifest: Manifest) -> str:
    counts = accounting(manifest)
    read, views, rejected = sum(counts.values()), counts.pop("page"), counts.pop("rejected")
    facts = manifest.stages["visits"].facts if manifest.stages else {"people": 0, "robots": 0}
    lines = [
        f"Read {counted(read, 'line')}: {counted(views, 'page view')}, "
        f"{sum(counts.values()):,} set aside, {rejected:,} rejected.",
        *(f"{count:>{len(f'{read:,}') + 5},}  {MEANINGS[kind][0]}" for kind, count in counts.items()),
        f"{counted(facts['people'], 'session')} by people, {facts['robots']:,} by robots.",
    ]
    return "\n".join(lines)


def profiles_summary(manifest: Manifest, profiles: Sequence[Mapping[str, Any]]) -> str:
    facts = manifest.stages["profiles"].facts
    if not profiles:
        return f"Found no profiles: {facts['why_none']}."
    lines = [
        f"Found {counted(len(profiles), 'profile')} (method {facts['method']}, by {TREES[facts['tree']]}):"
    ]
    lines += [
        f"{it['profile_id']:>5} {it['sessions']:>9,} {it['share']:>6.1%}  {printable(it['name'], 56)}"
        for it in profiles[:_SHOWN]
    ]
    lines.insert(1, f"{'#':>5} {'sessions':>9} {'share':>6}  name")
    rest = {f"{len(profiles) - _SHOWN} smaller profiles": sum(it["sessions"] for it in profiles[_SHOWN:])}
    people = manifest.stages["visits"].facts["people"]
    rest["in no profile"] = people - sum(it["sessions"] for it in profiles)
    lines += [f"{count:>15,} {count / people:>6.1%}  ({label})" for label, count in rest.items() if count]
    return "\n".join(lines)


def topics_summary(manifest: Manifest, topics: Sequence[Mapping[str, Any]]) -> str:
    facts = manifest.stages["topics"].facts
    pages = counted(facts["outcomes"].get("read", 0), "page")
    read = f"{pages} with text, which had {facts['coverage']:.0%} of page views"
    if not topics:
        return f"Found no topics in the {read}."
    lines = [
        f"Found {counted(len(topics), 'topic')} in the {read}:",
        f"{'#':>5} {'pages':>9} {'views':>6}  name",
    ]
    lines += [
        f"{it['topic_id']:>5} {it['pages']:>9,} {it['view_share']:>6.1%}  {printable(it['name'], 56)}"
        for it in topics[:_SHOWN]
    ]
    return "\n".join(lines + [f"{'':>23}({len(topics) - _SHOWN} more)"] * (len(topics) > _SHOWN))


def rules_summary(manifest: Manifest, leading: Sequence[str]) -> str:
    found, kept = (
        sum(kind[it] for kind in manifest.stages["rules"].facts.values()) for it in ("found", "kept")
    )
    if not found:
        return "Found no rules."
    count = counted(found, "rule") + f" and kept the strongest {kept:,}" * (kept < found)
    return "\n".join([f"Found {count}, such as:", *(f"  {printable(it, 300)}" for it in leading)])
