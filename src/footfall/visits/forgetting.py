"""Remove a period or a client from a store, for good."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Mask, compacted, encode, matches, spread
from footfall.errors import FootfallError
from footfall.logs import addresses
from footfall.logs.removal import remove_lines
from footfall.settings import Settings, values
from footfall.store.manifest import Log
from footfall.store.schema import CACHE, MODEL
from footfall.store.writer import Store
from footfall.visits.networks import within


def forget_requests(store: Store, clients: Sequence[str], settings: Settings) -> int:
    """Remove the lines that match all that is given of clients, period and hosts. Returns how many."""
    try:
        ranges = [values.network(it) for it in clients if "/" in it]
    except ValueError as error:
        raise FootfallError(f"a client cannot be {', '.join(clients)}: {error}") from None
    names = [it for it in clients if "/" not in it]
    names += addresses.clients(pa.array(names, pa.string())).drop_null().to_pylist()
    start, end = settings.period
    count = 0
    for log in store.manifest.logs:
        if (log.latest or start) >= start and (log.earliest or 0) < end:
            gone = _forget_in(log, store, _mention(names) if clients else None, ranges, settings)
            if len(gone):
                store.manifest.forgotten.setdefault(log.opening, []).append(
                    store.data.write("forgotten", gone)
                )
                count += len(gone)
                log.skipped_count *= bool(log.request_count)
                log.warnings *= bool(log.request_count)
    return count


def _mention(names: Sequence[str]) -> str:
    """A pattern for text that holds one of the addresses, whole, with or without a port."""
    listed = "|".join(re.escape(it).replace("\\ ", " ") for it in names) or r"\z."
    return rf"(?i)(^|[^\w.:-]|::ffff:)({listed})(:\d+)?($|[^\w.:-])"


def _forget_in(
    log: Log, store: Store, mention: str | None, ranges: Sequence[str], settings: Settings
) -> pa.Table:
    start, end = settings.period
    lines, in_period = [np.zeros(0, int)], [np.zeros(0, bool)]

    def names_client(column: pa.ChunkedArray) -> Mask:
        texts = encode(column)
        found = matches(texts.dictionary, mention or "")
        if ranges:
            words = pc.split_pattern_regex(texts.dictionary, r"[^\w.:]+")
            inside = within(addresses.clients(words.flatten()), ranges)
            found = found.copy()
            found[words.value_parent_indices().to_numpy()[inside]] = True
        return spread(texts, found, False)

    def unwanted(table: pa.Table) -> Mask:
        if "time" in table.schema.names:
            times = table["time"].cast(pa.int64()).to_numpy()
            goes: Mask = (times >= start) & (times < end)
            if settings.host:
                goes &= np.isin(table["host"].cast(pa.string()).fill_null(""), settings.host)
            lines.append(table["line"].to_numpy())
            in_period.append(goes)
            holders = ["peer", "forwarded"]
        else:  # a rejected line has no time, so it shares that of the request before it
            before = np.maximum(np.concatenate(lines).searchsorted(table["line"]) - 1, 0)
            goes = np.append(np.concatenate(in_period), True)[before]
            holders = ["text"]
        return goes & np.any([names_client(table[it]) for it in holders], axis=0) if mention else goes

    return remove_lines(log, store, unwanted)


def forget_pages(store: Store) -> None:
    """Take the pages that only forgotten visits had out of what outlives the sessions."""
    stages = store.manifest.stages
    if "urls" not in stages["visits"].tables:
        store.manifest.stages = {"visits": stages["visits"]}
        return
    known = store.data.read_all(stages["visits"].tables["urls"])["url"].cast(pa.string())
    for stage in stages.values():
        for name in stage.tables.keys() & {MODEL, CACHE}:
            table = store.data.read_all(stage.tables[name])
            kept = table.filter(pc.is_in(table["url"].cast(pa.string()), known))
            stage.tables[name] = [store.data.write(name, compacted(kept))]
        if identities := stage.facts.get("identities"):  # a profile's name may have come from such a page
            identities["found_names"] = [None] * len(identities["ids"])
