"""Find which pages with private-looking names are public, because enough different people read them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from footfall.columns import Ints, compact, hash_rows, numbers, run_positions, run_starts
from footfall.privacy import LEAST_VISITORS


def readers(url_ids: Ints, clients: pa.DictionaryArray) -> pa.Table:
    """Of these page views, just enough to show that each page is public: a few hashed clients for each."""
    hashes = hash_rows(compact(clients))
    order = np.lexsort((hashes, url_ids))
    order = order[run_starts(url_ids[order], hashes[order])]
    order = order[run_positions(url_ids[order]) < LEAST_VISITORS]
    return pa.table({"url_id": url_ids[order], "reader": hashes[order]})


def public_ids(tables: Iterable[pa.Table]) -> Ints:
    """The pages that have enough readers in all these tables together."""
    counts, known = np.zeros(0, np.int8), np.zeros((0, LEAST_VISITORS), np.int64)
    for table in tables:
        ids, hashes = numbers(table["url_id"]), numbers(table["reader"])
        if (more := ids.max() + 1 - len(counts)) > 0:
            counts, known = np.pad(counts, (0, more)), np.pad(known, ((0, more), (0, 0)))
        for rank in range(LEAST_VISITORS):
            rows = np.flatnonzero(run_positions(ids) == rank)
            is_new = (known[ids[rows]] != hashes[rows, None]).all(axis=1)
            rows = rows[is_new & (counts[ids[rows]] < LEAST_VISITORS)]
            known[ids[rows], counts[ids[rows]]] = hashes[rows]
            counts[ids[rows]] += 1
    return np.flatnonzero(counts == LEAST_VISITORS).astype(np.int32)
