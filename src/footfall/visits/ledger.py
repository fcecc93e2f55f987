"""What the driver remembers from stretch to stretch, in a few bytes for each thing."""

from dataclasses import dataclass, field

import numpy as np

from footfall.columns import Ints


@dataclass
class Ledger:
    """A number for each fingerprint."""

    prints: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # in order
    values: Ints = field(default_factory=lambda: np.zeros(0, np.int32))

    def get(self, prints: Ints) -> Ints:
        """0 for one that is not there."""
        if not len(self.prints):
            return np.zeros(len(prints), np.int32)
        order, places = np.argsort(prints), np.empty(len(prints), np.int64)
        places[order] = self.prints.searchsorted(prints[order])
        is_there = self.prints.take(places, mode="clip") == prints
        return np.where(is_there, self.values.take(places, mode="clip"), 0)

    def updated(self, prints: Ints, values: Ints) -> "Ledger":
        """With these values in place of any earlier ones. The fingerprints must differ."""
        order = np.argsort(prints)
        prints, values = prints[order], values[order]
        # Each goes before any equal, and so is the one that a search finds.
        places = self.prints.searchsorted(prints)
        return Ledger(np.insert(self.prints, places, prints), np.insert(self.values, places, values))
