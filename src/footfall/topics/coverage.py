"""How much of what people viewed has text, and why the rest has none."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import from_codes, mask
from footfall.topics.pages.fetched import OUTCOMES
from footfall.visits.sample import SessionSample

_LOW_COVERAGE, _MANY_ALIKE = 0.5, 0.2  # of the views, and of the pages; beyond these, topics mislead


class Coverage:
    def __init__(self, pages: pa.Table, sample: SessionSample) -> None:
        """`pages` has the url_id and outcome of each page that was asked for."""
        pages = pages.filter(pages["url_id"].is_valid())
        left = np.setdiff1d(np.flatnonzero(sample.page_of >= 0), pages["url_id"], assume_unique=True)
        is_private = np.isin(left, sample.url_ids[~sample.is_readable])
        outcome = from_codes(np.where(is_private, 1, 0), ["not tried", "unsafe"])
        blanks = dict.fromkeys(("title", "language", "text"), from_codes(np.zeros(len(left), np.int32), [""]))
        self.unread = pa.table({"url_id": left.astype(np.int32), "outcome": outcome, **blanks})  # for `pages`

        self.outcomes = Counter(pages["outcome"].to_pylist())
        self.outcomes += Counter({"not tried": int((~is_private).sum()), "unsafe": int(is_private.sum())})
        read = sample.page_of[pages["url_id"].to_numpy()[mask(pc.equal(pages["outcome"], "read"))]]
        self.share = float(sample.views[read].sum() / max(1, sample.views.sum()))

    def warnings(self) -> list[str]:
        alike = self.outcomes["alike"]
        if alike > _MANY_ALIKE * (alike + self.outcomes["read"]):
            return [
                f"{alike:,} addresses gave the same page, such as a bot check, a login or an app's empty "
                "shell. They have no topic. If you have the site's files, give their folder as --site."
            ]
        if self.share < _LOW_COVERAGE and self.outcomes:
            cause = OUTCOMES[next(outcome for outcome, _ in self.outcomes.most_common() if outcome != "read")]
            return [f"Only {self.share:.0%} of page views have text for topics. Most often, {cause}."]
        return []
