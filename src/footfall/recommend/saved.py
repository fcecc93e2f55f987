"""The recommender in a store: its traffic in two tables, and its weights in the manifest.

Counting the traffic again takes less time than reading the counts would.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from footfall.columns import Floats, Ints, Mask, codes, encode, split_once
from footfall.recommend.ranker.learning import prior_weights
from footfall.recommend.ranker.model import Traffic
from footfall.store.data import Data
from footfall.store.manifest import Recommender

_PAGES, _VISITS = "recommender_pages", "recommender_visits"


@dataclass(frozen=True)
class Saved:
    """All that a store keeps of a recommender. `urls`, `hrefs` and `titles` have an entry for each page."""

    traffic: Traffic
    urls: list[str]
    hrefs: list[str]  # empty for a page that is never offered
    titles: list[str]
    weights: Floats
    profiles: list[tuple[int, str]]  # the number and name of each, from the traffic's profile 1

    @property
    def offered(self) -> Mask:
        return np.array(list(map(bool, self.hrefs)))

    def write(self, data: Data) -> Recommender:
        traffic = self.traffic
        pages = {
            "url": self.urls,
            "href": self.hrefs,
            "title": self.titles,
            "folder": traffic.folders,
            "topic": traffic.topics,
            "links": _lists(traffic.link_bounds, traffic.link_targets),
            "link_kinds": _lists(traffic.link_bounds, traffic.link_kinds),
        }
        visits = {"profile": traffic.profiles, "pages": _lists(traffic.bounds, traffic.views)}
        return Recommender(
            tables=data.write_all({_PAGES: pa.table(pages), _VISITS: pa.table(visits)}),
            weights=self.weights.astype(float).round(4).tolist(),
            profiles=self.profiles,
        )

    @classmethod
    def read(cls, data: Data, model: Recommender) -> "Saved":
        pages, visits = (data.read_all(model.tables[name]) for name in (_PAGES, _VISITS))
        views, links, kinds = (
            column.combine_chunks() for column in (visits["pages"], pages["links"], pages["link_kinds"])
        )
        urls, hrefs, titles = (
            pages[name].cast(pa.string()).combine_chunks() for name in ("url", "href", "title")
        )
        traffic = Traffic(
            np.array(views.offsets, np.int64),
            np.array(views.values),
            np.array(visits["profile"]),
            codes(encode(split_once(urls, "/")[0])),
            np.array(pages["folder"]),
            np.array(pages["topic"]),
            np.array(links.offsets, np.int64),
            np.array(links.values),
            np.array(kinds.values),
        )
        weights, prior = np.array(model.weights, np.float32), prior_weights()
        if weights.shape != prior.shape:  # an earlier release learned them, for other features
            weights = prior
        return cls(traffic, urls.to_pylist(), hrefs.to_pylist(), titles.to_pylist(), weights, model.profiles)


def _lists(bounds: Ints, values: Ints) -> pa.Array:
    return pa.ListArray.from_arrays(bounds.astype(np.int32), values)
