"""Turn a stretch's drafts into its tables, once the stretches before it have had their say."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Ints, codes, mask, numbers
from footfall.settings import Settings
from footfall.store.data import DRAFT, Data
from footfall.store.manifest import Stretch
from footfall.visits import secrets
from footfall.visits.judging import Draft
from footfall.visits.ledger import Ledger
from footfall.visits.pages import identities, page_names
from footfall.visits.seams import Seam


@dataclass(frozen=True)
class Named:
    file: str  # of each target's name
    prints: Ints  # the identity of each distinct name, in the order of the names


@dataclass(frozen=True)
class Numbered:
    draft: Draft
    names: str
    url_ids: Ints  # of each distinct name
    first_url_id: int  # of the pages that no earlier stretch has
    seam: Seam


def name_pages(data: Data, settings: Settings, with_hosts: bool, task: tuple[Draft, Ledger]) -> Named:
    draft, standing = task
    targets, lessons = (data.read(draft.files[it]) for it in ("targets", "lessons"))
    names = page_names(targets, lessons, standing, with_hosts, settings)
    names = columns.compact(columns.encode(names), sort=True)
    table = pa.table({"place": codes(names), "url": names})
    return Named(data.write(DRAFT, table), identities(names.dictionary))


def finish(data: Data, task: Numbered) -> Stretch:
    stretch, seam = task.draft.stretch, task.seam
    sessions, views, errors = (data.read(task.draft.files[it]) for it in ("sessions", "page_views", "errors"))
    places, lengths = np.arange(len(sessions)), numbers(sessions["views"])
    ids, is_person = seam.ids(places), mask(sessions["robot"].is_null())
    session = np.repeat(places, lengths)
    starts = lengths.cumsum() - lengths
    starts[seam.continuing] -= seam.earlier_views

    named = data.read(task.names)
    name = numbers(named["place"])[views["target"]]
    urls, is_doubtful = _urls(named, task)
    rows = np.flatnonzero(is_doubtful[name] & is_person[session])
    clients = columns.encode(sessions["client"]).take(session[rows])
    page_views = pa.table(
        {
            "session_id": ids[session],
            "position": (np.arange(1, len(views) + 1) - starts[session]).astype(np.int32),
            "time": views["time"],
            "url_id": task.url_ids[name],
            **{it: views[it] for it in ("referrer", "utc_offset")},
        }
    )
    is_carried = np.isin(ids, seam.open["session_id"])[session]
    inner = sessions.add_column(0, "session_id", pa.array(ids)).take(np.delete(places, seam.edges))
    closed = pa.concat_tables([inner, seam.closed]).combine_chunks().sort_by("session_id")
    tables = {
        "sessions": closed,
        "page_views": page_views.filter(~is_carried) if is_carried.any() else page_views,
        "carried_views": page_views.filter(is_carried),
        "open_sessions": seam.open,
        "errors": errors.set_column(0, "session_id", pa.array(ids[errors["place"]])),
        "urls": urls,
        "readers": secrets.readers(task.url_ids[name[rows]], clients),
    }
    files = {
        name: data.write(name, columns.compacted(it))
        for name, it in tables.items()
        if len(it) or name in ("sessions", "page_views", "errors")
    }
    begun, people = np.delete(is_person, seam.continuing), closed.filter(closed["robot"].is_null())
    facts = {
        "people": int(begun.sum()),
        "robots": int((~begun).sum()),
        "reach": int(
            numbers(people["started"]).min(initial=stretch.start)
        ),  # of the people's sessions that end here
    }
    return replace(stretch, files=stretch.files | files, facts=stretch.facts | facts)


def _urls(named: pa.Table, task: Numbered) -> tuple[pa.Table, columns.Mask]:
    """The pages that are new, and which of the distinct names need a mask unless several people saw them."""
    rows = np.empty(len(task.url_ids), np.int64)
    rows[named["place"]] = np.arange(len(named))
    names = columns.encode(named["url"]).take(rows).dictionary_decode()
    masked = secrets.masked_names(names, np.zeros(len(names)))
    ids, firsts = np.unique(task.url_ids, return_index=True)
    is_new = ids >= task.first_url_id
    urls = pa.table({"url_id": ids, "url": names.take(firsts), "masked_url": masked.take(firsts)})
    return urls.filter(is_new), mask(pc.is_valid(masked)) & ~secrets.has_mail(names)
