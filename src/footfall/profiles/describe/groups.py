"""Put profiles into groups of similar ones, where there are more than a person can take in."""

import re

import numpy as np
import pyarrow as pa
from scipy.cluster import hierarchy

from footfall.columns import Mask
from footfall.profiles.describe.outline import Outline
from footfall.profiles.describe.words import listed
from footfall.vectors import by_size, unit

READABLE = 12  # profiles in one list, and groups
_NAMED = 3  # a group goes by its largest profiles


def group_profiles(outline: Outline, is_hub: Mask, names: list[str]) -> dict[str, pa.Array]:
    """Each profile's `group_id`, from 1 for the largest, and `group_name`. Both are NULL if there are few.

    The groups are Ward's, on the Hellinger distance of the pages and folders that the profiles see.
    """
    if outline.count <= READABLE:
        return {
            "group_id": pa.nulls(outline.count, pa.int32()),
            "group_name": pa.nulls(outline.count, pa.string()),
        }
    is_telling = ~outline.is_wide
    is_telling[outline.tree.node[is_hub]] = False
    merges = hierarchy.ward(unit(np.sqrt(outline.reach[:, is_telling])))
    groups = hierarchy.fcluster(merges, min(READABLE, round((2 * outline.count) ** 0.5)), "maxclust") - 1
    ids = by_size(groups, outline.sizes) + 1

    labels: dict[int, list[str]] = {}
    for profile in np.argsort(-outline.sizes, kind="stable"):
        labels.setdefault(ids[profile], []).append(re.split(", | and ", names[profile])[0])
    named = {group: listed(list(dict.fromkeys(words))[:_NAMED]) for group, words in labels.items()}
    alike = list(named.values())
    named = {group: name if alike.count(name) == 1 else f"{name} ({group})" for group, name in named.items()}
    return {"group_id": pa.array(ids, pa.int32()), "group_name": pa.array([named[group] for group in ids])}
