"""Give each page of a batch its own text, its subtopic and its links, and write them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, mask
from footfall.store.data import Data
from footfall.topics.model import NO_TOPIC, Centroids
from footfall.topics.pages import boilerplate, links
from footfall.topics.pages.corpus import Page

REAL = ("read", "empty")  # the outcomes of pages that exist
SUMMARY = pa.schema(
    {
        "url": pa.string(),
        "url_id": pa.int32(),
        "title": pa.string(),
        "subtopic_id": pa.int32(),
        "noindex": pa.bool_(),
        "outcome": pa.string(),
    }
)


@dataclass(frozen=True)
class Task:
    """One file of the cache, with what is known of its pages."""

    data: Data
    file: str
    url_ids: pa.Array  # NULL for a page that nobody viewed
    outcomes: list[str]
    fitted: dict[str, int]  # the subtopics of those of the pages that they were found from
    centroids: Centroids | None
    common_lines: set[str]
    targets: pa.Table  # as `links.targets` gives them


@dataclass(frozen=True)
class Written:
    files: dict[str, list[str]]
    pages: pa.Table  # as SUMMARY has it


def write_batch(task: Task) -> Written:
    table = task.data.read(task.file)
    rows = zip(table.select(["url", "outcome", "title", "text"]).to_pylist(), task.outcomes, strict=True)
    pages = [with_own_text(Page(**row), outcome, task.common_lines) for row, outcome in rows]
    labels: Ints = np.array([task.fitted.get(page.url, NO_TOPIC) for page in pages], np.int32)
    new = [at for at, page in enumerate(pages) if page.outcome == "read" and page.url not in task.fitted]
    if new and task.centroids:
        labels[new] = task.centroids.nearest([pages[at] for at in new])

    url, title, language = (table[name].cast(pa.string()) for name in ("url", "title", "language"))
    outcome, text = pa.array([page.outcome for page in pages]), pa.array([page.text for page in pages])
    texts = pa.table(
        {"url_id": task.url_ids, "outcome": outcome, "title": title, "language": language, "text": text}
    )
    real = table.filter(mask(pc.is_in(outcome, pa.array(REAL))))
    written = {"pages": texts.filter(task.url_ids.is_valid()), "links": links.of_pages(real, task.targets)}
    files = task.data.write_all({name: content for name, content in written.items() if len(content)})
    subtopic = pa.array(labels + 1, mask=labels == NO_TOPIC)
    return Written(
        files, pa.table([url, task.url_ids, title, subtopic, table["noindex"], outcome], schema=SUMMARY)
    )


def with_own_text(page: Page, outcome: str, common_lines: set[str]) -> Page:
    """The page with its final outcome, and without boilerplate lines."""
    if outcome != "read":
        return replace(page, outcome=outcome)
    text = boilerplate.own_text(page.text, common_lines)
    return replace(page, text=text, outcome="read" if text else "empty")
