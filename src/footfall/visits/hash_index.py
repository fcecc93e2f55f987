"""A compact map from 64-bit hashes to numbers, in which the driver remembers pages and visitors."""

from dataclasses import dataclass, field

import numpy as np

from footfall.columns import Ints


@dataclass(frozen=True)
class HashIndex:
    hashes: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # sorted
    values: Ints = field(default_factory=lambda: np.zeros(0, np.int32))

    def __len__(self) -> int:
        return len(self.hashes)

    def get(self, hashes: Ints) -> Ints:
        """The value of each hash, and 0 for one that is not there."""
        if not len(self):
            return np.zeros(len(hashes), np.int32)
        order, rows = np.argsort(hashes), np.empty(len(hashes), np.int64)
        rows[order] = self.hashes.searchsorted(hashes[order])
        is_there = self.hashes.take(rows, mode="clip") == hashes
        return np.where(is_there, self.values.take(rows, mode="clip"), 0)

    def updated(self, hashes: Ints, values: Ints) -> "HashIndex":
        """An index with these values in place of any earlier ones. The hashes must differ."""
        order = np.argsort(hashes)
        hashes, values = hashes[order], values[order]
        # Each goes before any equal, and so is the one that a search finds.
        rows = self.hashes.searchsorted(hashes)
        return HashIndex(np.insert(self.hashes, rows, hashes), np.insert(self.values, rows, values))

    def numbered(self, new_hashes: Ints) -> "HashIndex":
        """An index in which these distinct hashes have the next numbers, counting from 1."""
        return self.updated(new_hashes, np.arange(len(new_hashes), dtype=np.int32) + len(self) + 1)

    def including(self, hashes: Ints) -> "HashIndex":
        """An index that also numbers those of the hashes that are new, in the order of first appearance."""
        hashes = hashes[self.get(hashes) == 0]
        return self.numbered(hashes[np.sort(np.unique(hashes, return_index=True)[1])])
