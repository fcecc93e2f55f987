"""Run the default method on generated visits, without writing their log."""

from functools import partial

import numpy as np
import pyarrow as pa
from sklearn.metrics import adjusted_rand_score

import footfall
from benchmarks import synthetic
from footfall.job import Job
from footfall.profiles.build import find
from footfall.profiles.sessions import SessionSequences
from footfall.profiles.tree import path_tree


def _labels(bounds, pages, urls):
    sequences = SessionSequences.of(bounds, pages, len(urls))
    return find(sequences, urls, path_tree(urls), Job()).placement.labels[sequences.rows]


def labels_of(site, visits):
    """The profile of each of the demo's visits, or -1."""
    return _labels(visits.bounds, visits.pages, pa.array(site.urls))


def profiles_of(visits):
    """The profile of each visit, given as a list of URL paths, or -1."""
    urls, pages = np.unique([page for visit in visits for page in visit], return_inverse=True)
    return _labels(np.cumsum([0, *map(len, visits)]), pages.astype(np.int32), pa.array(urls))


def recover(site, visits):
    """How many profiles were found, and their adjusted Rand index on the visits that have a purpose."""
    labels, has_purpose = labels_of(site, visits), visits.profile >= 0
    return int(labels.max()) + 1, adjusted_rand_score(visits.profile[has_purpose], labels[has_purpose])


def real_visits(logs, folder):
    """The first 100,000 visits by people of each log in a folder, as lists of URL paths."""
    query = """select list(url order by position) from page_views join urls using (url_id)
        join sessions using (session_id) where robot is null group by session_id order by session_id"""
    return [
        footfall.ingest(log, store=folder / log.stem).sql(query)[0][:100_000].to_pylist()
        for log in sorted(logs.glob("*.log.gz"))
    ]


def null_makers(logs, folder):
    """For each kind of log with no structure, a function from a count and a seed to its visits."""
    makers = {kind: partial(synthetic.null_visits, kind) for kind in synthetic.NULL_KINDS}
    if logs:
        real = real_visits(logs, folder)
        makers["real, shuffled"] = lambda count, seed: synthetic.shuffled_visits(
            real[seed % len(real)], count, seed
        )
    return makers
