"""Find which pages are public because enough different people read them, and safe names for the others.

People are counted cautiously, by the two keys of `footfall.privacy.PERSON_KEYS`.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall import columns
from footfall.columns import (
    Ints,
    Mask,
    broadcast,
    codes,
    encode,
    hash_rows,
    mask,
    numbers,
    run_starts,
    totals,
)
from footfall.logs.networks import prefix_hashes
from footfall.privacy import LEAST_VISITORS, PERSON_KEYS
from footfall.privacy.names import masked_names

_TOO_COMMON = 1 / 3  # of the addresses; a browser that so many have, as in an office, tells nobody apart
_DEEPEST = 12  # steps of a private page's name that may be shown
_KEY_BITS = 31  # keys are positive, so that 0 marks a free place. A collision only lowers a count
_KINDS = len(PERSON_KEYS)


def with_person_keys(sessions: pa.Table, is_person: Mask) -> pa.Table:
    """The sessions with an `address_key` and a `browser_key`, which are 0 for robots.

    The address is an IPv4 address, an IPv6 /64 or a host name. The browser is the agent at any address,
    or else the agent within a /24 or /48, or else the address: the first of these that is neither too
    common nor, during the session, in use somewhere else.
    """
    people = sessions.select(["client", "agent", "started", "ended"]).filter(is_person)
    client, agent = (columns.compact(encode(people[name])) for name in ("client", "agent"))
    names, is_six = client.dictionary, columns.matches(client.dictionary, ":")
    address, network = hash_rows(names), prefix_hashes(names, 24)
    address[is_six], network[is_six] = (prefix_hashes(names.filter(is_six), bits) for bits in (64, 48))
    network = np.where(network != 0, network, address)
    browser = address = broadcast(client, address, 0)
    for pool in (hash_rows(agent, pa.array(broadcast(client, network, 0))), hash_rows(agent)):
        browser = np.where(_is_one_person(pool, address, people), pool, browser)
    for name, hashes in zip(PERSON_KEYS, (address, browser), strict=True):
        keys = np.zeros(len(sessions), np.int32)
        keys[is_person] = 1 + hashes % ((1 << _KEY_BITS) - 1)
        sessions = sessions.append_column(name, pa.array(keys))
    return sessions


def _is_one_person(pool: Ints, address: Ints, sessions: pa.Table) -> Mask:
    """Which sessions may be by the same person as the others in their pool."""
    pools, addresses = encode(pa.array(pool)), encode(pa.array(address))
    pool = codes(pools)
    sizes = columns.count_distinct(pool, codes(addresses), len(pools.dictionary))
    # With each pool's times shifted past the last pool's, one running maximum finds all overlaps.
    started, ended = (
        numbers(sessions[name]) // 10**6 + (pool.astype(np.int64) << 34) for name in ("started", "ended")
    )
    order = np.argsort(started)
    started, ended, overlaps = started[order], ended[order], np.zeros(len(order), bool)
    overlaps[order[1:]] = started[1:] < np.maximum.accumulate(ended)[:-1]
    overlaps[order[:-1]] |= started[1:] < ended[:-1]
    return ~overlaps & (sizes <= _TOO_COMMON * len(addresses.dictionary))[pool]


def readers(url_ids: Ints, sessions: pa.Table) -> pa.Table:
    """Of page views and their sessions' keys, just enough to count each page's people: a few of each kind.

    A `slot` is a page and a kind of key.
    """
    slots = (_KINDS * url_ids.astype(np.int64)[:, None] + np.arange(_KINDS)).ravel()
    slots, keys = _first_keys(slots, np.column_stack([sessions[name] for name in PERSON_KEYS]).ravel())
    return pa.table({"slot": slots, "key": keys.astype(np.int32)})


def _first_keys(slots: Ints, keys: Ints) -> tuple[Ints, Ints]:
    """The slots in order, each with as many of its distinct keys as make it public."""
    packed = np.sort((slots.astype(np.int64) << _KEY_BITS | keys)[keys > 0])
    packed = packed[run_starts(packed)]
    slots, is_kept = packed >> _KEY_BITS, np.ones(len(packed), bool)
    is_kept[LEAST_VISITORS:] = slots[LEAST_VISITORS:] != slots[:-LEAST_VISITORS]
    return slots[is_kept], packed[is_kept] & ((1 << _KEY_BITS) - 1)


def safe_names(urls: pa.Table, tables: Iterable[pa.Table]) -> pa.Table:
    """The url_id and safe_url of each page whose safe name is not its `masked_url`, or else its `url`.

    A page that too few people read is named by the longest start of its name under which enough people
    read something, as in /search/…. `urls` has all pages in order of id. `tables` come from `readers`.
    """
    names, masked = (urls[name].cast(pa.string()).combine_chunks() for name in ("url", "masked_url"))
    keys = _all_keys(tables, len(urls))
    is_rare = (keys == 0).any(axis=(1, 2))
    safe, rows = pc.if_else(is_rare, "/…", names), np.arange(len(urls) if is_rare.any() else 0)
    for depth in range(_DEEPEST + 1):
        if not len(rows):
            break
        pattern = rf"^(?P<start>[^/]*(?:[/?&][^/?&]*){{{depth}}})(?P<mark>[/?&]?)"
        parts = pc.extract_regex(names.take(rows), pattern)
        rows, (start, mark) = rows[mask(parts.is_valid())], parts.drop_null().flatten()
        folder = codes(encode(start))
        is_open = _have_enough(folder, keys[rows]) & (totals(folder, is_rare[rows]) > 0)
        is_named = is_open[folder] & is_rare[rows]
        longer = pc.if_else(pc.equal(mark, ""), start, columns.join(start, mark, "…")).filter(is_named)
        safe = pc.replace_with_mask(
            safe, pa.array(np.bincount(rows[is_named], minlength=len(urls)) > 0), longer
        )
        rows = rows[is_open[folder]]
    safe = columns.replace_where(
        safe, mask(masked.is_valid()), lambda some: pc.coalesce(masked_names(some, LEAST_VISITORS), some)
    )
    named = pa.table({"url_id": urls["url_id"], "safe_url": encode(safe)})
    return columns.compacted(named.filter(pc.not_equal(safe, pc.coalesce(masked, names))))


def _all_keys(tables: Iterable[pa.Table], page_count: int) -> Ints:
    """Pages × kinds × places: the first distinct keys in all these tables, and 0 where there are no more."""
    known = np.zeros((_KINDS * page_count, LEAST_VISITORS), np.int32)
    for table in tables:
        slots, keys = numbers(table["slot"]) - _KINDS, numbers(table["key"])  # ids start at 1
        touched = slots[run_starts(slots)]
        slots, keys = _first_keys(
            np.append(slots, touched.repeat(LEAST_VISITORS)), np.append(keys, known[touched])
        )
        known[slots, columns.run_positions(slots)] = keys
    return known.reshape(page_count, _KINDS, LEAST_VISITORS)


def public_values(column: pa.DictionaryArray, sessions: pa.Table) -> Mask:
    """Which values of a compact column of these sessions enough people had, and need no mask."""
    keys, has_value = np.column_stack([sessions[name] for name in PERSON_KEYS]), codes(column) >= 0
    is_plain = mask(masked_names(column.dictionary, LEAST_VISITORS).is_null())
    return is_plain & _have_enough(codes(column)[has_value], keys[has_value, :, None])


def _have_enough(groups: Ints, keys: Ints) -> Mask:
    """Which groups enough people had. `keys` are rows × kinds × places."""
    slots = (_KINDS * groups.astype(np.int64)[:, None] + np.arange(_KINDS)).repeat(keys.shape[2])
    counts = totals(_first_keys(slots, keys.ravel())[0], size=_KINDS * (groups.max(initial=-1) + 1))
    return np.asarray((counts.reshape(-1, _KINDS) == LEAST_VISITORS).all(axis=1))
