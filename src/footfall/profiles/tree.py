"""The tree of pages that the paper's similarity is measured on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from footfall import columns
from footfall.columns import Ints, Mask

DATED = r"^[^/]*/(19|20)\d\d/"  # folders such as /2015/03 say when pages were written, not what they are
MAX_DEPTH = 32  # what lies deeper counts as one step
WIDE_FOLDER = 0.7  # of the pages; a folder with more, such as /en/docs or /wiki, says nothing


@dataclass(frozen=True)
class PageTree:
    """A tree as an array of parents, with the root at 0. A page may be any node, but no two share one."""

    parent: Ints  # of each node
    depth: Ints  # of each node: the edges between it and the root
    node: Ints  # of each page

    def ancestry(self, nodes: Ints) -> tuple[Ints, Ints]:
        """Pairs of an index in `nodes` and a node on the path to it: itself included, the root not."""
        indices, found = np.arange(len(nodes)), [(nodes[:0], nodes[:0])]
        while len(indices := indices[nodes > 0]):
            nodes = nodes[nodes > 0]
            found.append((indices, nodes))
            nodes = self.parent[nodes]
        indices, nodes = map(np.concatenate, zip(*found, strict=True))
        return indices, nodes

    def lies_under(self) -> sparse.csr_array:
        """Pages × nodes: 1 where the page is at or below the node. The root's column is empty."""
        page, node = self.ancestry(self.node)
        return sparse.csr_array((np.ones(len(page)), (page, node)), (len(self.node), len(self.parent)))

    def above(self, pages: Mask) -> Mask:
        """The nodes that have any of these pages at or below them."""
        return np.bincount(self.ancestry(self.node[pages])[1], minlength=len(self.parent)) > 0

    @cached_property
    def page_counts(self) -> Ints:
        """The number of pages at or below each node."""
        counts = np.bincount(self.ancestry(self.node)[1], minlength=len(self.parent))
        counts[0] = len(self.node)
        return counts

    def deepened(self) -> "PageTree":
        """The tree with each page a step below its node. The paper's measure then tells siblings apart."""
        below = len(self.parent) + np.arange(len(self.node))
        return PageTree(
            np.append(self.parent, self.node), np.append(self.depth, self.depth[self.node] + 1), below
        )

    def groups(self, least: int) -> Ints:
        """Group the pages by their nearest ancestor, or own node, that holds at least `least` pages."""
        is_small, node = self.page_counts < least, self.node
        while (climbing := is_small[node] & (node > 0)).any():
            node = np.where(climbing, self.parent[node], node)
        return np.unique(node, return_inverse=True)[1]


def path_steps(urls: pa.Array) -> pa.ListArray:
    """Each URL's host, if it has one, its folders and file, and its query's parameters."""
    path, query = columns.split_once(urls, "?")
    steps = columns.join(
        path,
        columns.join(
            "/?", pc.replace_substring(pc.replace_substring(query, "/", "%2F"), "&", "/&")
        ).fill_null(""),
    )
    steps = pc.ascii_trim(pc.replace_substring_regex(steps, "//+", "/"), "/")
    return pc.split_pattern(columns.blank_to_null(steps, ("",)), "/", max_splits=MAX_DEPTH - 1)


def path_tree(urls: pa.Array) -> PageTree:
    """The paper's tree: a page lies under the folders of its URL. `/a` and `/a/` are one node."""
    steps = path_steps(urls)
    names, bounds = columns.codes(columns.encode(steps.values)), steps.offsets.to_numpy()
    node, parents, depths = np.zeros(len(urls), np.int64), [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
    for depth in range(np.diff(bounds).max(initial=0)):
        pages = np.flatnonzero(np.diff(bounds) > depth)
        groups, rows = columns.group(node[pages], names[bounds[pages] + depth])
        count = sum(map(len, parents))
        parents.append(node[pages[rows]])
        depths.append(np.full(len(rows), depth + 1))
        node[pages] = count + groups
    return PageTree(np.concatenate(parents), np.concatenate(depths), node)


def group_tree(groups: Ints) -> PageTree:
    """A tree in which the pages of one group are siblings. A page in group -1 is like no other."""
    count = groups.max(initial=-1) + 1
    parent = np.concatenate([np.zeros(1 + count, np.int64), groups + 1])
    depth = np.concatenate([[0], np.ones(count, np.int64), np.where(groups >= 0, 2, 1)])
    return PageTree(parent, depth, 1 + count + np.arange(len(groups)))
