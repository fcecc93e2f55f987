"""What the log shows of how the server answers for each page: at which address, and to whom."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Floats, Ints, Mask, join, mask, matches, partition, totals
from footfall.job import Job
from footfall.store.query import connect
from footfall.store.writer import Store
from footfall.visits.kinds import SEARCH_ENGINE
from footfall.visits.pages import INDEX, names_among

_LEAST_REFUSED = 0.05  # of a page's answers; firewalls and changes of scheme refuse a few on any page
_ENDING = f"{INDEX}|/$"
_MOST_SPELLINGS = 250_000
# Robots and people who come from a search have not logged in, so they are strangers.
_TALLY = """
    select host, path, query,
        count(*) filter (is_served) as served,
        count(*) filter (status in (302, 303, 307, 403)) as refused,
        count(*) filter (status in (401, 407)) as challenged,
        max(time) filter (is_served) as last_served,
        max(time) filter (is_served and is_stranger) as last_served_stranger,
        min(time) filter (status in (302, 303, 307, 401, 403, 407)) as first_refused,
        max(time) filter (status in (401, 403, 404, 407, 410, 451) or status >= 500) as last_failed
    from (
        select host, path, status, epoch_us(time) as time,
            coalesce(status, 200) in (200, 203, 206, 304) as is_served,
            kind = 'robot' or regexp_matches(referrer, $search) as is_stranger,
            if(selects, query, null) as query
        from requests join wanted on wanted.path_stem = regexp_replace(path, $ending, '')
        where time >= make_timestamp($since) and coalesce(method, 'GET') = 'GET' and kind <> 'unselected'
            and (selects or query is null or coalesce(status, 200) < 400 or status = 401)
    )
    group by all
    order by served + refused + challenged desc, host, path, query
    limit $most"""


@dataclass(frozen=True)
class Answers:
    """For each page."""

    paths: pa.Array  # the spelling that is served most; NULL if the log has none
    is_failing: Mask
    needs_login: Mask
    serves_strangers: Mask


def answers_for(urls: pa.Array, wanted: Mask, since: int, store: Store, job: Job) -> Answers:
    """Only the wanted pages are looked up, in the requests from `since` on."""
    tally = _tally(urls.filter(wanted), since, store, job)
    asked = join(
        join("//", tally["host"]).fill_null(""), tally["path"], join("?", tally["query"]).fill_null("")
    )
    names = names_among(pc.replace_substring_regex(asked, "^//", "x://").combine_chunks(), urls, job.settings)
    page = pc.index_in(names, urls).fill_null(-1).to_numpy()
    # A 404 for /?id=999 says nothing of the page /.
    is_own = mask(tally["query"].is_null()) | matches(names, r"\?")
    rows = np.flatnonzero((page >= 0) & (is_own | (tally["served"].to_numpy() > 0)))
    # /a may always redirect to /a/, so a page is judged by the spelling that is served most.
    rows = rows[np.argsort(-tally["served"].to_numpy()[rows], kind="stable")]
    chosen = np.full(len(urls), -1)
    chosen[page[rows[::-1]]] = rows[::-1]
    paths = tally["path"].take(pa.array(chosen, mask=chosen < 0)).combine_chunks()
    rows = rows[mask(pc.equal(tally["path"].take(rows), paths.take(page[rows])))]

    def total(column: str) -> Floats:
        return totals(page[rows], tally[column].to_numpy()[rows], len(urls))

    def latest(column: str, sign: int = 1) -> Ints:
        found = np.full(len(urls), -(1 << 62))
        np.maximum.at(
            found, page[rows], pc.multiply(tally[column], sign).fill_null(-(1 << 62)).to_numpy()[rows]
        )
        return np.asarray(sign * found)

    served, refused, last_stranger = total("served"), total("refused"), latest("last_served_stranger")
    is_doubted = (total("challenged") > 0) | ((refused > 0) & (refused >= _LEAST_REFUSED * served))
    is_disproved = last_stranger >= latest("first_refused", -1)
    needs_login = is_doubted & ~is_disproved
    # A folder that nobody is served is only unlisted, unless it asks for a password.
    needs_login &= (served > 0) | (total("challenged") > 0)
    is_failing = latest("last_failed") > latest("last_served")
    return Answers(paths, is_failing, needs_login, (last_stranger > 0) & ~needs_login)


def _tally(urls: pa.Array, since: int, store: Store, job: Job) -> pa.Table:
    path, query = partition(pc.replace_substring_regex(urls, "^[^/]*", ""), "?")
    stems = pc.replace_substring_regex(path, _ENDING, "")
    wanted = pa.table({"path_stem": stems, "selects": query.is_valid()})
    wanted = wanted.group_by("path_stem").aggregate([("selects", "any")]).rename_columns(wanted.column_names)
    values = {"since": since, "ending": _ENDING, "search": SEARCH_ENGINE, "most": _MOST_SPELLINGS}
    with connect(store.folder, store.manifest, job.settings.memory_limit) as database:
        database.register("wanted", wanted)
        return database.sql(_TALLY, params=values).to_arrow_table()
