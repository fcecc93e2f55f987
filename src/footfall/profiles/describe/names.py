"""Name each profile after the fewest folders and pages that set it apart, found by greedy set cover."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from footfall.columns import Mask, totals
from footfall.profiles.describe.outline import Outline
from footfall.profiles.describe.words import is_empty, is_number, listed, phrase
from footfall.terminal import printable

_MOST_LABELS, _LONGEST_LABEL = 3, 44  # so that a name fits on a line: nodes, and characters for each
_CANDIDATES = 40  # nodes; bounds the time
_OWN_AUDIENCE = 0.4  # a folder with less of its audience in the profile is common to many kinds of visit
_POOR_LABEL, _HUB_LABEL = 0.3, 0.01  # penalties: for such a folder or a bare address, and for a hub
_DEPTH_BONUS = 1.5  # at most, for a folder of which visits see several pages
_REACH_BONUS = 0.15  # what sessions that are covered already still count
_NEAR_BEST = 0.93  # of nodes that gain so nearly as much, the narrower is the clearer
_UNCOVERED, _LEAST_GAIN = 0.3, 0.04  # of the sessions: a name grows while so many are left and so many gained
_DISTINCTIVE = 0.35  # reach × share of its audience, at which a second node is named in any case
_SHARED_TITLE = 3  # a piece of so many titles is the site's or a section's name
_BAR = re.compile(r" [-|:·•»\u2013\u2014]+ ")


def name_profiles(
    outline: Outline, is_hub: Mask, titles: Mapping[int, str], given: Sequence[str] = ()
) -> list[str]:
    """A distinct name for each profile, from any that is `given`. `titles` has those of the pages read."""
    words = cache(partial(_words, outline, _own_titles(titles)))
    covers = [_covering_nodes(outline, words, profile, is_hub) for profile in range(outline.count)]
    names = [""] * outline.count
    for profile in np.argsort(-outline.sizes, kind="stable"):
        nodes, needed = covers[profile]
        # Profiles that start from the same node are told apart by their next, or else by an address.
        alike = [other[:needed] for other, _ in covers].count(nodes[:needed]) > 1
        used = nodes[: needed + 1 if alike else needed]
        degrees = outline.vectors[profile] @ outline.lies_under[:, used]
        name = _name(outline, [words(used[rank]) for rank in np.argsort(-degrees, kind="stable")], profile)
        name = (given and given[profile]) or name
        address = outline.address(nodes[0]) if nodes else "other"
        above = (
            words(int(outline.tree.parent[nodes[0]])) if nodes and outline.tree.depth[nodes[0]] > 1 else ""
        )
        options = (name, f"{name} ({above or address})", f"{name} ({address})", f"{name} ({profile})")
        names[profile] = next(option for option in options if option not in names)
    return names


def _own_titles(titles: Mapping[int, str]) -> dict[int, str]:
    """The first piece of each title that hardly another has, so never the site's name."""
    pieces = {page: _BAR.split(title) for page, title in titles.items()}
    counts = Counter(piece for split in pieces.values() for piece in split)
    return {
        page: next((piece for piece in split if counts[piece] < _SHARED_TITLE), "")
        for page, split in pieces.items()
    }


def _covering_nodes(
    outline: Outline, words: Callable[[int], str], profile: int, is_hub: Mask
) -> tuple[list[int], int]:
    """Folders and pages, each covering the most that is still uncovered, and how many of them are needed."""
    tree, sets = outline.tree, outline.node_sets
    reach, size = outline.reach[profile], outline.sizes[profile]
    # How much of a node's audience is this profile's decides how much it says of the profile.
    audience, under = reach * size / np.maximum(sets.page_totals, 1), tree.page_counts
    weight = np.where((reach >= outline.site_reach) & ~outline.is_wide, np.sqrt(audience), 0)
    weight[(under > 1) & (audience < _OWN_AUDIENCE)] *= _POOR_LABEL
    weight[tree.node[is_hub & (under[tree.node] == 1)]] *= _HUB_LABEL
    degree = outline.vectors[profile] @ outline.lies_under
    weight *= np.sqrt(degree / np.maximum(reach, 1e-9)).clip(1, _DEPTH_BONUS)
    ranked = np.argsort(-reach * weight, kind="stable")[:_CANDIDATES]
    candidates = [int(node) for node in ranked if weight[node] > 0 and words(int(node))]

    weight[[node for node in candidates if words(node).startswith("/")]] *= _POOR_LABEL
    members = sets.take(np.flatnonzero(outline.labels == profile))
    chosen, left, needed = list[int](), members.weights.copy(), 0
    while candidates and len(chosen) < _MOST_LABELS:
        uncovered = totals(members.pages, left[members.rows], len(reach)) / size
        gain = (uncovered + _REACH_BONUS * reach) * weight
        near = [node for node in candidates if gain[node] >= _NEAR_BEST * gain[candidates].max()]
        best = min(near, key=lambda node: (under[node], tree.depth[node], -gain[node]))
        covers_more = left.sum() > _UNCOVERED * size and uncovered[best] >= _LEAST_GAIN
        is_distinctive = len(chosen) == 1 and reach[best] * audience[best] >= _DISTINCTIVE
        if not chosen or (needed == len(chosen) and (covers_more or is_distinctive)):
            needed += 1
        chosen.append(best)
        left[members.rows[members.pages == best]] = 0
        inside = set(tree.ancestry(np.array([best]))[1])
        candidates = [
            node
            for node in candidates
            if node not in inside and best not in tree.ancestry(np.array([node]))[1]
        ]
    return chosen, needed


def _name(outline: Outline, labels: list[str], profile: int) -> str:
    if not labels:
        url = str(outline.urls[int(outline.vectors[profile].argmax())].as_py())
        return "Home page" if url == "/" else printable(url, 2 * _LONGEST_LABEL)
    while len(labels) > 2 and sum(map(len, labels)) > 1.5 * _LONGEST_LABEL:
        labels.pop()
    return listed(labels)


def _words(outline: Outline, titles: Mapping[int, str], node: int) -> str:
    """A page's title if that is short, or else the last step that is a word, with the numbers after it.

    Failing both, a page goes by its longer title or its address. A folder has no name, and nor has a
    private link.
    """
    steps, said, pages = outline.steps(node), list[str](), outline.pages_under(node)
    if any("…" in step for step in steps):
        return ""
    is_page = len(pages) == 1 and outline.tree.node[pages[0]] == node
    title = printable(titles.get(int(pages[0]), "")) if is_page else ""
    if 0 < len(title) <= _LONGEST_LABEL and not (steps and is_empty(steps[-1])):
        return title
    for step in reversed(steps):
        step = step.lstrip("?&").rpartition("=")[2].replace("%2F", " ").removeprefix("com_")
        if not is_empty(step):
            said.insert(0, phrase(step))
            if not is_number(step):
                return _shortened(" ".join(said))
            if title:
                break
    return _shortened(title) or (printable(outline.address(node), 2 * _LONGEST_LABEL) if is_page else "")


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else text[:_LONGEST_LABEL].rsplit(" ", 1)[0] + "…"
