"""Infer from the logged status codes which pages fail or need a login, and how their paths are spelled."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from footfall.columns import Floats, Ints, Mask, join, mask, matches, split_once, totals
from footfall.job import Job
from footfall.store.query import connect, interruptibly
from footfall.store.schema import site_label, site_of_host
from footfall.store.selection import Selection
from footfall.store.writer import Store
from footfall.urls import INDEX, SEARCH_ENGINE, folders_of
from footfall.visits.pages.names import names_among

_MIN_REFUSED_SHARE = 0.05  # of a page's responses; firewalls and changes of scheme refuse a few on any page
_ENDING = f"{INDEX}|/$"
_NEVER = -(1 << 62)  # a time before any request
_MAX_SPELLINGS = 250_000  # the most requested, to bound memory
# Robots and people who come from a search have not logged in, so they are strangers.
_COUNT_RESPONSES = f"""
    select site, path, query,
        count(*) filter (is_served) as served,
        count(*) filter (is_refused) as refused,
        count(*) filter (status = 401) as challenged,
        max(time) filter (is_served) as last_served,
        max(time) filter (is_served and is_stranger) as last_served_stranger,
        floor(avg(time) filter (is_refused))::bigint as usually_refused,
        max(time) filter (is_refused or status in (404, 410, 451) or status >= 500) as last_failed
    from (
        select {site_label(site_of_host("host"))} as site, path, status, epoch_us(time) as time,
            coalesce(status, 200) in (200, 203, 206, 304) as is_served,
            status in (302, 303, 307, 401, 403) as is_refused,
            kind = 'robot' or regexp_matches(referrer, $search) as is_stranger,
            if(selects, query, null) as query
        from requests join wanted on wanted.path_stem = regexp_replace(path, $ending, '')
        where coalesce(method, 'GET') = 'GET' and kind not in ('unselected', 'duplicate')
            and (selects or query is null or coalesce(status, 200) < 400 or status = 401)
    )
    group by all
    order by served + refused + challenged desc, site, path, query
    limit $most"""


@dataclass(frozen=True)
class Responses:
    """What the server's responses show, with one entry for each page."""

    paths: pa.Array  # the spelling that is served most; NULL if the log has none
    is_closed: Mask  # it now fails, or needs a login
    serves_strangers: Mask


def responses_for(urls: pa.Array, wanted: Mask, selection: Selection, store: Store, job: Job) -> Responses:
    """Count the responses for the wanted pages and the folders above them, among the selected requests."""
    names, parents = _with_folders(urls.to_pylist())
    is_wanted = np.append(wanted, np.zeros(len(names) - len(urls), bool))
    is_wanted[parents[parents >= 0]] = True
    counts = _count_responses(names.filter(is_wanted), selection, store, job)
    counts, page, paths = _by_page(counts, names, job)

    def total(column: str) -> Floats:
        return totals(page, counts[column].to_numpy(), len(names))

    def latest(column: str) -> Ints:
        found = np.full(len(names), _NEVER)
        np.maximum.at(found, page, counts[column].fill_null(_NEVER).to_numpy())
        return found

    # A folder that is refused to everyone is only unlisted, or leads on to its first page.
    served, last_stranger = total("served"), latest("last_served_stranger")
    is_doubted = (total("challenged") > 0) | (
        (served > 0) & (total("refused") >= _MIN_REFUSED_SHARE * served)
    )
    is_guarded = is_doubted & (last_stranger < latest("usually_refused"))
    serves_strangers = (last_stranger > _NEVER) & ~is_guarded
    # A browser is asked for a password once, so the pages further in show no refusal.
    needs_login, above = is_guarded.copy(), parents
    while (above >= 0).any():
        needs_login |= (above >= 0) & is_guarded[above] & ~serves_strangers
        above = np.where(above >= 0, parents[above], -1)
    is_closed = needs_login | (latest("last_failed") > latest("last_served"))
    return Responses(paths[: len(urls)], is_closed[: len(urls)], serves_strangers[: len(urls)])


def _with_folders(urls: list[str]) -> tuple[pa.Array, Ints]:
    """Append the pages' folders to them, and give the index of each one's parent, or -1 at the top."""
    page_ids, parents = {url: page for page, url in enumerate(urls)}, []
    for url in urls:  # which grows
        folder = next((above for above in reversed(folders_of(url)) if above != url), "")
        if "/" in folder and folder not in page_ids:
            page_ids[folder] = len(urls)
            urls.append(folder)
        parents.append(page_ids.get(folder, -1))
    return pa.array(urls), np.array(parents)


def _by_page(counts: pa.Table, urls: pa.Array, job: Job) -> tuple[pa.Table, Ints, pa.Array]:
    """Keep the rows of each page's most served spelling. Returns them, their pages, and those spellings.

    Other spellings say nothing, since /a may always redirect to /a/.
    """
    counts = counts.sort_by([("served", "descending")])
    site, query = counts["site"].combine_chunks(), join("?", counts["query"]).fill_null("")
    names = names_among(join("x://", site, counts["path"], query).combine_chunks(), urls, job.settings)
    # Nor does a 404 for /?id=999 say anything of the page /.
    is_own = mask(counts["query"].is_null()) | matches(names, r"\?") | (counts["served"].to_numpy() > 0)
    is_own &= mask(pc.equal(split_once(names, "/")[0], site))
    counts, names = counts.filter(is_own), names.filter(is_own)
    paths, page = counts["path"].take(pc.index_in(urls, names)).combine_chunks(), pc.index_in(names, urls)
    is_kept = mask(pc.equal(counts["path"], paths.take(page)))
    return counts.filter(is_kept), page.filter(is_kept).to_numpy(), paths


def _count_responses(urls: pa.Array, selection: Selection, store: Store, job: Job) -> pa.Table:
    """Count the responses of each kind for each site, path and query that may spell one of the pages."""
    path, query = split_once(pc.replace_substring_regex(urls, "^[^/]*", ""), "?")
    stems = pc.replace_substring_regex(path, _ENDING, "")
    wanted = pa.table({"path_stem": stems, "selects": query.is_valid()})
    wanted = wanted.group_by("path_stem").aggregate([("selects", "any")]).rename_columns(wanted.column_names)
    values = {"ending": _ENDING, "search": SEARCH_ENGINE, "most": _MAX_SPELLINGS}
    partitions = [partition for partition in store.manifest.partitions if partition.latest >= selection.start]
    with connect(
        store.folder, replace(store.manifest, partitions=partitions), job.settings, selection
    ) as database:
        database.register("wanted", wanted)
        return interruptibly(lambda: database.sql(_COUNT_RESPONSES, params=values).to_arrow_table(), database)
