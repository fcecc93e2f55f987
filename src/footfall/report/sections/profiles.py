"""Each profile's figures, page tree and differences from the site, and the map of the profiles."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from footfall.columns import Floats
from footfall.privacy import LEAST_VISITORS
from footfall.report.sections.audience import RANKED, Audience, by_hour
from footfall.report.workspace import WHOLE_SITE, Row, Rows, Workspace, differs, grouped
from footfall.urls import folders_of

DETAILED = 40  # the largest profiles; the others are only listed
_PROFILES = """
    select profile_id, name, stability, medoid_session_id, group_id, group_name,
        cohort.* exclude (profile_id), duration
    from profiles join cohort using (profile_id) left join (
        select profile_id, median(duration) as duration from visit where views > 1 group by profile_id
    ) using (profile_id)
    order by visits desc, profile_id"""
_ENDS = """
    select profile_id, url, title, count
    from (select profile_id, url_id, sum({0})::bigint as count from page_count where {0} > 0
        group by 1, 2 qualify row_number() over (partition by profile_id order by count desc, url_id) <= 4)
    join page using (url_id) order by count desc, url_id"""
_SHARED = """
    with pair as (
        select least(own, other) as a, greatest(own, other) as b, count(*) as count
        from (select session_id, profile_id as own from visit where views > 1 and profile_id > 0)
        join (select session_id, profile_id as other from memberships where membership between 0.25 and 0.5)
            using (session_id)
        where own <> other group by all
    )
    select unnest([a, b]) as profile_id, unnest([b, a]) as other_id, count from pair
    order by count desc, other_id"""
_TOPICS = """
    select profile_id, name, sum(views) / sum(sum(views)) over (partition by profile_id) as share
    from page_count join page_topic using (url_id) join topics using (topic_id)
    group by profile_id, topic_id, name qualify share >= 0.05 order by share desc, topic_id"""
# The commonest whole paths. One that a single person took could be recognised, so its pages must be common.
_EXAMPLES = f"""
    with common as (select url_id from step group by 1 having count(distinct visitor) >= {LEAST_VISITORS}),
    candidate as (
        select session_id, profile_id from step where step = 2
        qualify row_number() over (partition by profile_id order by session_id desc) <= 300
    ), path as (
        select session_id, any_value(step.profile_id) as profile_id, list(url order by step) as urls,
            avg(ln(own.visits)) as usual
        from step semi join candidate using (session_id) left join common using (url_id)
        left join page using (url_id)
        join (select profile_id, url_id, sum(visits) as visits from page_count group by all) own
            using (profile_id, url_id)
        group by session_id having count(*) <= 8 and count(common.url_id) = count(*) and count(url) = count(*)
    ), best as (
        select profile_id, urls, count(*) as count from path group by 1, 2
        qualify row_number() over (
            partition by profile_id, len(urls) order by count desc, round(max(usual), 6) desc, urls) = 1
    )
    select profile_id, urls from best join cohort using (profile_id)
    qualify row_number() over (
        partition by profile_id order by abs(len(urls) - views / visits), len(urls)) <= 3
    order by len(urls)"""
_TIMES: dict[str, Any] = {
    "begin at night (0 to 6)": np.s_[:, :6],
    "begin in the morning (6 to 12)": np.s_[:, 6:12],
    "begin in the afternoon (12 to 18)": np.s_[:, 12:18],
    "begin in the evening (18 to 24)": np.s_[:, 18:],
    "are at the weekend": np.s_[5:],
}
_SHOWN, _DEEPEST = 14, 8  # pages, and folders above one
_TOP = f"""
    select profile_id, url, title, own.visits / cohort.visits as share,
        share / (page.visits / $visits) as lift
    from (select profile_id, url_id, sum(visits) as visits from page_count group by all) own
    join cohort using (profile_id) join page using (url_id) where profile_id in (select unnest($profiles))
    qualify row_number() over (partition by profile_id order by own.visits desc, url_id) <= {_SHOWN}
        and own.visits >= 0.02 * max(own.visits) over (partition by profile_id)
    order by share desc, url_id"""
_FOLDERS = """
    select profile_id, folder, count(distinct url_id) as pages,
        sum(page_count.views) / any_value(cohort.views) as share
    from (select unnest($profiles::int[]) as profile_id, unnest($folders::text[]) as folder)
    join page_count using (profile_id) join cohort using (profile_id) join page using (url_id)
    where starts_with(url || '/', folder) group by all"""
_GAP = 0.06  # between circles, where the areas add up to π
_ASPECT = 2.5  # the map's width over its height
_DIRECTIONS = np.exp(2j * np.pi * np.arange(48) / 48)


def read_profiles(workspace: Workspace, audience: Audience) -> Rows:
    profiles = workspace.rows(_PROFILES)
    if not profiles:
        return []
    details = {
        "tree": _page_trees(workspace, [profile["profile_id"] for profile in profiles[:DETAILED]]),
        "entries": grouped(workspace.rows(_ENDS.format("entries"))),
        "exits": grouped(workspace.rows(_ENDS.format("exits"))),
        "shared": grouped(workspace.rows(_SHARED)),
        "topics": grouped(workspace.rows(_TOPICS)),
        "examples": grouped(workspace.rows(_EXAMPLES)),
        "sections": grouped(workspace.rows("from profile_sections order by share desc, section")),
    }
    site_traits = _traits(workspace.site, audience.of(WHOLE_SITE))
    for rank, profile in enumerate(profiles):
        profile["rank"] = rank
        profile |= {name: rows.get(profile["profile_id"], []) for name, rows in details.items()}
        facets = profile["facets"] = audience.of(profile["profile_id"])
        profile["share"] = profile["visits"] / workspace.site["visits"]
        profile["trend"] = workspace.calendar.series(facets["bar"])
        profile["hours"] = np.sum(by_hour(facets["hour"]), axis=0).tolist()
        differences = [
            row
            for name, traits in _traits(profile, facets).items()
            for row in _difference(profile, traits, workspace.site, site_traits[name])
        ]
        profile["differences"] = _signature_page(profile) + sorted(differences, key=_gap)
    return profiles


def _traits(cohort: Row, facets: dict[str, Rows]) -> dict[str, dict[str, int]]:
    """For each attribute, count a cohort's visits by trait, which is a phrase such as "use a phone"."""
    hours = np.array(by_hour(facets["hour"]))
    return {
        **{
            attribute.name: {
                attribute.words(row["name"]).claim: row["count"] for row in facets[attribute.name]
            }
            for attribute in RANKED
        },
        "site": {f"come from {row['name']}": row["count"] for row in facets["site"] if row["name"][0] != "("},
        "is_returning": {"are by someone who came before": sum(row["count"] for row in facets["returning"])},
        "campaign": {
            f"come from the campaign {row['name']}": row["count"] for row in facets["campaign"] if row["name"]
        },
        "time": {phrase: int(hours[when].sum()) for phrase, when in _TIMES.items()},
        "length": {
            "end on their first page": cohort["bounces"],
            "go on from their first page": cohort["visits"] - cohort["bounces"],
        },
    }


def _signature_page(profile: Row) -> Rows:
    """The section or page that most of the profile's visits see and few others do, if there is one."""
    size, pages = profile["share"], [row for row in profile["tree"] if "url" in row]
    for row in sorted(profile["sections"] + pages, key=lambda row: -row["share"]):
        if size < 0.99 and row["lift"] >= min(2, 0.9 / size):
            others = max(0, round(row["share"] * (1 / row["lift"] - size) / (1 - size), 9))
            url = row.get("section") or row["url"]
            return [{"phrase": "see", "url": url, "share": row["share"], "others": others}]
    return []


def _difference(profile: Row, traits: dict[str, int], site: Row, site_traits: dict[str, int]) -> Rows:
    """The trait of one attribute in which the profile most exceeds the other visits, if it clearly does."""
    differences = []
    for phrase, count in traits.items():
        if phrase not in site_traits:  # a value that is too rare to be listed for the site
            continue
        share = count / profile["visits"]
        others = (site_traits[phrase] - count) / max(1, site["visits"] - profile["visits"])
        is_large = share - others >= 0.1 or (share >= 0.1 and share >= 2 * others)
        # One person's visits are alike, so it is visitors who count as evidence.
        if is_large and differs(share, profile["visitors"], others, site["visitors"] - profile["visitors"]):
            differences.append({"phrase": phrase, "url": None, "share": share, "others": others})
    return sorted(differences, key=_gap)[:1]


def _gap(difference: Row) -> float:
    return float(difference["others"] - difference["share"])


def profile_map(profiles: Rows) -> dict[str, Any]:
    """The map's data. Circles are [profile_id, name, visits, x, y, radius], links [index, index, visits]."""
    profiles = profiles[:DETAILED]
    index = {profile["profile_id"]: number for number, profile in enumerate(profiles)}
    shared = np.zeros((len(profiles), len(profiles)))
    for row in (overlap for profile in profiles for overlap in profile["shared"]):
        if row["other_id"] in index:
            shared[index[row["profile_id"]], index[row["other_id"]]] = row["count"]
    sizes = [profile["visits"] for profile in profiles]
    is_drawn = np.triu(shared >= np.maximum(LEAST_VISITORS, 0.01 * np.minimum.outer(sizes, sizes)))
    links = [[int(a), int(b), int(shared[a, b])] for a, b in np.argwhere(is_drawn)]
    links.sort(key=lambda link: -link[2])
    packed = zip(profiles, _pack_circles(sizes, shared), strict=True)
    circles = [
        [profile["profile_id"], profile["name"], profile["visits"], *circle] for profile, circle in packed
    ]
    return {"type": "map", "circles": circles, "links": links[: len(profiles)]}


def _page_trees(workspace: Workspace, profiles: list[int]) -> dict[int, Rows]:
    """Each profile's main pages under their folders, as rows with a `depth` and a `label`, in preorder."""
    tops = grouped(workspace.rows(_TOP, profiles=profiles, visits=workspace.site["visits"]))
    branches = [(profile, folder) for profile, pages in tops.items() for folder in _branching(pages)]
    owners, names = zip(*branches, strict=True) if branches else ((), ())
    folders = grouped(workspace.rows(_FOLDERS, profiles=list(owners), folders=list(names)))
    return {profile: _subtree("", pages, folders[profile], 0) for profile, pages in tops.items()}


def _folder_prefixes(url: str) -> list[str]:
    """The prefix of the names below each of a page's folders. A path is a folder to its queries."""
    *above, own = folders_of(url)
    path, mark, _ = url.partition("?")
    starts = [f"{folder}/" for folder in above] + [f"{own}/" if not mark or path.endswith("/") else ""]
    return [start for start in (*starts, mark and path + mark) if len(start) > 1][:_DEEPEST]


def _branching(pages: Rows) -> list[str]:
    """The folders at which the pages' tree branches, as in a compressed trie."""
    paths = [_folder_prefixes(page["url"]) for page in pages]
    counts = Counter(folder for path in paths for folder in path)
    passed = {outer for path in paths for outer, inner in pairwise(path) if counts[outer] == counts[inner]}
    return [folder for folder, count in counts.items() if count > 1 and folder not in passed]


def _subtree(folder: str, pages: Rows, folders: Rows, depth: int) -> Rows:
    rows: Rows = []
    inner = sorted((row for row in folders if row["folder"] != folder), key=lambda row: len(row["folder"]))
    while pages:
        url = pages[0]["url"]
        if (parent := next((row for row in inner if (url + "/").startswith(row["folder"])), None)) is None:
            rows.append(pages[0] | {"depth": depth, "label": url[len(folder) :] or "(its front page)"})
            pages = pages[1:]
            continue
        name = parent["folder"]
        rows.append(parent | {"depth": depth, "label": name[len(folder) :]})
        below = [row for row in inner if row["folder"].startswith(name)]
        rows += _subtree(
            name, [page for page in pages if (page["url"] + "/").startswith(name)], below, depth + 1
        )
        pages = [page for page in pages if not (page["url"] + "/").startswith(name)]
    return rows


def _pack_circles(sizes: Sequence[int], shared: Floats) -> list[tuple[float, float, float]]:
    """Each circle's x, y and radius, by greedy packing near those that it shares visits with.

    `sizes` descend, and `shared` has the visits common to each two.
    """
    radii = np.sqrt(np.array(sizes) / sum(sizes))
    centres = np.zeros(len(radii), complex)
    for new in range(1, len(radii)):
        placed, least = centres[:new], radii[:new] + radii[new] + _GAP
        candidates = (placed[:, None] + 1.001 * least[:, None] * _DIRECTIONS).ravel()
        distances = np.abs(candidates[:, None] - placed)
        attraction = shared[new, :new] / (shared[new, :new].sum() + 0.02 * sizes[new])
        cost = np.hypot(candidates.real / _ASPECT, candidates.imag) + 0.7 * distances @ attraction
        centres[new] = candidates[np.where((distances >= least).all(axis=1), cost.round(9), np.inf).argmin()]
    return [
        (round(centre.real, 3), round(centre.imag, 3), round(r, 3))
        for centre, r in zip(centres, radii, strict=True)
    ]
