"""Learn which query parameters select a page, and leave only those in its name.

Names that always or never select are listed. Any other parameter is classified on each path by
whether the path is used without it, whether its values are shared between visitors, and whether
changing only that parameter changes the size of the answer.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import Floats, Ints, Mask, any_has, broadcast, codes, group, matches, numbers, totals
from footfall.logs.parsing.escapes import percents
from footfall.privacy import MAIL, MAYBE_SECRET_PARAMETER, SECRET_PARAMETER
from footfall.visits.hash_index import HashIndex

_TRACKING = (
    r"(utm|mtm|pk|mc|hsa|_ga|_gl|gad|vero|oly|at|wt|fb|ns|__cf)[_.].*|_g[al]|_hs\w+|\w*clid|[gw]braid|srsltid"
    r"|igshid|mkt_tok|ref_\w+|referr?er|via|campaign\w*|cmpid|trk|si|share|shared|amp"
    r"|_|cb|cachebust\w*|nocache|rand|random|rnd|timestamp|ts"
)
_PRESENTATION = (
    r"sort\w*|order|order_?by|limit|per_?page|pagesize|print|tmpl|itemid|highlight|replytocom|fontsize"
    r"|redirect\w*|return\w*|next|continue|callback"
)
# Secrets or tags on most sites, but not on all. They need the best evidence.
_DOUBTFUL = rf"{MAYBE_SECRET_PARAMETER}|ref|source|src|from|ver|dir|theme|destination"
_SELECTING = (
    r"(page|cat|category|doc|item|news|topic|post|product|article|cur|content|story|thread|forum|course|)_?id"
    r"|p|page|title|article|topic|cat|category|tag|product|item|doc|sku|slug|isbn|doi|option|view|route"
)
# In a name, parameters that choose a part of the site come first and paging last, as in a path.
_BROAD = r"(?i)^(action|mod|module|option|route|section|view)="
_SEARCH = r"q|s|query|search\w*|keywords?|kw|terms?|text"
_TOKEN = (
    r"^(\d{9,}|0\.\d+|[\da-fA-F-]{16,}"
    r"|[\w.=+/-]*(\d[a-z]+[A-Z]|[A-Z]\d+[a-z]|[a-z]\d+[A-Z])[\w.=+/-]{8,}|.{100,})$"
)
_IDENTIFIER = r"^\S*[\d_/-]\S*$"  # unlike the words that people type into a form
_LEAST_SHARED = 0.3  # of a parameter's uses; values that so often recur between visitors are not personal
_MEMORABLE = 10  # page views; a decision on fewer is not carried forward
_DROPS, _SELECTS, _SEARCHES = range(3)


@dataclass(frozen=True)
class PageRequests:
    """Requests for pages, as rows."""

    path: pa.DictionaryArray
    query: pa.DictionaryArray
    client: Ints
    size: Floats  # of a whole answer, else NaN


@dataclass(frozen=True)
class _Pairs:
    """The parameters of distinct queries, in order of query."""

    query: Ints
    key: pa.DictionaryArray
    value: pa.DictionaryArray
    text: pa.Array

    def joined(self, kept: Mask, text: pa.Array, count: int) -> pa.Array:
        offsets = np.searchsorted(self.query[kept], np.arange(count + 1)).astype(np.int32)
        return columns.blank_to_null(
            pc.binary_join(pa.ListArray.from_arrays(offsets, text.filter(kept)), "&"), ("",)
        )


def learn(
    requests: PageRequests, chosen: Mapping[str, bool]
) -> tuple[pa.DictionaryArray, pa.DictionaryArray, pa.Table]:
    """Each query with the parameters that may select a page, then with those that do, and the decisions."""
    if not len(requests.query.dictionary):
        return requests.query, requests.query, _decisions(*np.zeros((3, 0), np.int64))
    pairs = _split(requests.query.dictionary)
    never = _named(pairs.key, f"{_TRACKING}|{SECRET_PARAMETER}|{_PRESENTATION}") | matches(
        pairs.value, f"^$|{MAIL}"
    )
    never |= matches(pairs.text, "^[CDMNOS]=[ADMNS](;|$)")  # the order of a folder's listing
    possible = _overruled(~never, pairs.key, chosen)
    query = columns.recode(requests.query, pairs.joined(possible, pairs.text, len(requests.query.dictionary)))

    # In the order of their text, so that the order of the lines breaks no tie.
    path, query = columns.compact(requests.path, sort=True), columns.compact(query, sort=True)
    pages, rows = group(codes(path), codes(query))
    pairs = _split(query.take(rows).dictionary_decode())
    paths, path = codes(path)[rows], columns.compact(path.take(rows[pairs.query]))
    selects, is_search, is_personal = _classify(pairs, paths, pages, requests)
    selects, possible = (_overruled(found, pairs.key, chosen) for found in (selects, ~is_personal))
    # What people search for is theirs, but the results are not the page that has the box.
    is_search &= ~selects & _overruled(~matches(path, "(?i)search"), pairs.key, chosen)
    verdicts = np.select([selects, is_search], [_SELECTS, _SEARCHES], _DROPS)
    keys, firsts = group(codes(path), codes(pairs.key))
    hashes = columns.hash_rows(path.take(firsts), pairs.key.take(firsts))
    decisions = _decisions(
        hashes, totals(keys, totals(pages)[pairs.query]).astype(np.int64), verdicts[firsts]
    )
    candidates = columns.encode(pairs.joined(possible, pairs.text, len(rows)))
    reduced = columns.encode(_reduced(pairs, np.where(possible, verdicts, _DROPS), len(rows)))
    return candidates.take(pages), reduced.take(pages), decisions


def _decisions(hashes: Ints, views: Ints, verdicts: Ints) -> pa.Table:
    """A row for each path and key: the verdict, and above its two bits the page views that it rests on."""
    return pa.table({"hash": hashes, "decision": (views << 2 | verdicts).astype(np.int32)})


def better_founded(decisions: pa.Table, prior: HashIndex) -> pa.Table:
    """The decisions that rest on enough to be remembered, and on far more than any prior one."""
    views = numbers(decisions["decision"]) >> 2
    return decisions.filter(
        (views >= _MEMORABLE) & (views > 2 * (prior.get(numbers(decisions["hash"])) >> 2))
    )


def selecting_queries(paths: pa.Array, queries: pa.Array, decisions: pa.Table, prior: HashIndex) -> pa.Array:
    """The queries with only the parameters that select a page. A prior decision wins over a new one."""
    if queries.null_count == len(queries):
        return queries
    pairs = _split(queries)
    hashes = columns.hash_rows(columns.compact(paths.take(pairs.query)), pairs.key)
    old, new = prior.get(hashes), HashIndex().updated(*map(numbers, decisions.columns)).get(hashes)
    return _reduced(pairs, np.where(old > 0, old, new) & 3, len(queries))


def _reduced(pairs: _Pairs, verdicts: Ints, count: int) -> pa.Array:
    is_search = verdicts == _SEARCHES
    text = columns.replace_where(
        pairs.text, is_search, lambda _: columns.join(pairs.key.filter(is_search).cast("str"), "=*")
    )
    return pairs.joined(verdicts != _DROPS, text, count)


def reduced_queries(queries: pa.Array, known: pa.Array) -> pa.Array:
    """New queries as they would stand in names, given the queries that do."""
    pairs = _split(queries)
    kept = columns.mask(pc.is_in(pairs.key.cast(pa.string()), _split(known).key.dictionary))
    return pairs.joined(kept, pairs.text, len(queries))


def _split(queries: pa.Array) -> _Pairs:
    if any_has(queries, "#") or any_has(queries, ";"):
        queries = pc.replace_substring(columns.split_once(queries, "#")[0], "&amp;", "&")
    lists = pc.split_pattern(queries, "&")
    query, text = numbers(pc.list_parent_indices(lists)), lists.flatten()
    text = percents(pc.replace_substring(text, "+", " ") if any_has(text, "+") else text, keep=b"&=+#%")
    if any_has(text, ":"):
        text = pc.replace_substring_regex(text, r"^((?:cat)?id=\d+):[\w-]+$", r"\1")  # Joomla's optional slug
    if not columns.run_starts(query).all():
        rank = np.select([matches(text, _BROAD), matches(text, "(?i)^(page|start|limitstart)=")], [0, 2], 1)
        keys = {"rank": 3 * query + rank, "text": text}
        text = text.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))
        is_new = columns.run_starts(query)
        is_new[1:] |= columns.mask(pc.not_equal(text[1:], text[:-1]))
        query, text = query[is_new], text.filter(is_new)
    before, after = columns.split_once(text, "=")
    key = pc.if_else(after.is_valid(), pc.utf8_lower(before), "")  # as in wiki.pl?PageName
    return _Pairs(query, columns.encode(key), columns.encode(pc.coalesce(after, before)), text)


def _named(key: pa.DictionaryArray, names: str) -> Mask:
    return matches(key, f"^({names})$")


def _overruled(verdict: Mask, key: pa.DictionaryArray, chosen: Mapping[str, bool]) -> Mask:
    for name, selects in chosen.items():
        verdict = np.where(
            broadcast(key, columns.mask(pc.equal(key.dictionary, name.lower())), False), selects, verdict
        )
    return verdict


def _classify(pairs: _Pairs, paths: Ints, pages: Ints, requests: PageRequests) -> tuple[Mask, Mask, Mask]:
    """Which pairs have a key that selects, or one that searches, and which may be a secret even so.

    `pages` gives each request's distinct path and query.
    """
    views = totals(pages)
    weight = views[pairs.query]
    keys, key_rows = group(paths[pairs.query], codes(pairs.key))
    values, value_rows = group(keys, codes(pairs.value))

    def share(of: Mask) -> Floats:
        return (totals(keys, weight * of) / totals(keys, weight))[keys]

    # Each pair again for each visitor who sent it.
    _, visits = group(pages, requests.client)
    bounds = np.searchsorted(pairs.query, np.arange(len(paths) + 1))
    bounds, sent = columns.take_runs(bounds, np.arange(len(keys)), pages[visits])
    sender = np.repeat(requests.client[visits], np.diff(bounds))
    senders = columns.count_distinct(values[sent], sender, len(value_rows))
    shared = share(senders[values] > 1) >= _LEAST_SHARED
    values_each = totals(keys[value_rows], senders) / columns.count_distinct(
        keys[sent], sender, len(key_rows)
    )
    browsed = shared & (values_each[keys] >= 1.3)
    # A session's id is one visitor's, and follows that visitor from page to page.
    anywhere, anywhere_rows = group(codes(pairs.key), codes(pairs.value))
    alone = columns.count_distinct(anywhere[sent], sender, len(anywhere_rows)) == 1
    follows = (alone & (totals(anywhere) > 1))[anywhere]

    required = (totals(keys, weight) / totals(paths, views)[paths[pairs.query[key_rows]]])[keys] >= 0.5
    same, differs = _size_evidence(pairs, paths, pages, requests.size, keys, values)
    looks_random, value_count = matches(pairs.value, _TOKEN), totals(keys[value_rows])[keys]
    personal = ~shared & ((share(looks_random) >= 0.5) | (share(follows) >= 0.8))
    holds_paths = share(matches(pairs.value, r"^\w+/\w")) >= _LEAST_SHARED  # as Drupal's q does
    is_search = _named(pairs.key, _SEARCH) & ~holds_paths
    is_token = ~shared & (share(looks_random & ~matches(pairs.value, r"^\d+$")) >= 0.5)
    looks_named = (value_count > 1) & (share(matches(pairs.value, _IDENTIFIER)) >= 0.8)
    learned = (required & (browsed | (~same & (shared | looks_named)))) | (differs & shared)
    is_proven = (share(senders[values] > 2) >= 0.7) & (value_count > 2) & required & ~same
    is_doubtful = _named(pairs.key, _DOUBTFUL)
    learned &= ~is_doubtful | is_proven
    selects = np.where(_named(pairs.key, _SELECTING), ~is_token, learned & ~personal & ~is_search)
    return selects, is_search & ~is_token, is_doubtful & ((senders[values] < 2) | looks_random)


def _size_evidence(
    pairs: _Pairs, paths: Ints, pages: Ints, sizes: Floats, keys: Ints, values: Ints
) -> tuple[Mask, Mask]:
    """Whether changing only a pair's key mostly leaves the answer's size the same, or mostly changes it."""
    known = np.flatnonzero(~np.isnan(sizes))
    if not len(known) or np.ptp(sizes[known]) == 0:
        return np.zeros(len(keys), bool), np.zeros(len(keys), bool)
    known = known[np.argsort(sizes[known], kind="stable")]
    known = known[columns.order_by(pages[known])]
    counts = np.bincount(pages[known], minlength=len(paths))
    median = np.where(
        counts > 0, sizes[known].take(counts.cumsum() - counts + counts // 2, mode="clip"), np.nan
    )
    deviation = totals(pages[known], np.abs(sizes[known] - median[pages[known]]), len(paths))
    noise = totals(paths, deviation) / np.maximum(1, totals(paths, np.maximum(counts - 1, 0)))

    # Sums of random salts identify a page, and the page that is left when one pair is taken out.
    salts = np.random.default_rng(0).integers(1 << 52, size=len(values) + paths.max() + 1)
    whole = salts[len(values) + paths].copy()
    np.add.at(whole, pairs.query, salts[values])
    rest = whole[pairs.query] - salts[values]
    by_sum = np.argsort(whole)
    without = by_sum.take(np.searchsorted(whole, rest, sorter=by_sum), mode="clip")
    # Compare with the page that lacks the pair, or else with the most viewed that has another value.
    order = np.lexsort((-totals(pages)[pairs.query], keys, rest))
    first = columns.run_starts(rest[order], keys[order])
    other = np.empty(len(keys))
    other[order] = np.where(first, np.nan, median[pairs.query[order[first]]][first.cumsum() - 1])
    other = np.where(whole[without] == rest, median[without], other)

    change = np.abs(median[pairs.query] - other)
    echo = 16 + 4 * pc.binary_length(pairs.text).to_numpy() + 0.003 * other  # a page may repeat its address
    compared = totals(keys, ~np.isnan(change))
    same = totals(keys, change <= echo) > 0.75 * compared
    differs = totals(keys, change > echo + 3 * noise[paths[pairs.query]]) > 0.5 * compared
    return same[keys], differs[keys]
