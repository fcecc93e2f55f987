"""Remove a period or a client from a store, for good."""

import ipaddress
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from footfall.columns import Ints, Mask, broadcast, encode, hash_rows, mask, numbers
from footfall.errors import FootfallError
from footfall.job import Job
from footfall.logs.networks import prefix_hashes
from footfall.logs.parsing import addresses
from footfall.logs.removal import files_of, remove_rejects, remove_requests
from footfall.settings import Settings, values
from footfall.store.clock import Clock
from footfall.store.data import Data
from footfall.store.manifest import ForgottenClients, Log
from footfall.store.requests import LINE_BITS, keys_of, line_keys
from footfall.store.writer import Store

_WHOLE_NAME = -1  # in place of a prefix length
# A client may be a whole field, a word in a line, or stand between punctuation, as in ip=192.0.2.7;
_WORD_ENDS = ("\n", r'[\s,"]+', r"[^\w.:-]+")


def forget_lines(store: Store, clients: Sequence[str], settings: Settings, job: Job) -> int:
    """Remove the lines that match all that is given of clients, period and hosts. Returns how many."""
    manifest, (start, end) = store.manifest, Clock.of(settings, store.manifest).period(settings)
    chosen = ForgottenClients(hashes=_hashes(clients), start=start, end=end, hosts=list(settings.host))
    logs = [log for log in manifest.logs if (log.latest or start) >= start and (log.earliest or 0) < end]
    count = sum(log.request_count + log.reject_count for log in logs)
    rejects = _Rejects(logs, store.data)
    if len(rejects.keys):
        read = partial(store.data.read, columns=["log", "line", "time", "host"])
        for requests in job.map(read, [file.name for file in files_of(logs, store)]):
            rejects.compare_with(requests, _are_within(chosen, requests))

    def are_unwanted(log: Log, lines: pa.Table) -> Mask:
        return rejects.are_within(log, lines) & name_any(chosen, lines["text"])

    for log in logs:
        manifest.tombstones += remove_rejects(log, partial(are_unwanted, log), store.data, forgets=True)
    for tombstones in remove_requests(logs, partial(are_theirs, chosen), store, job, forgets=True):
        manifest.tombstones.append(tombstones)
        store.mark_changed(tombstones.earliest)
    for log in logs:
        if log.forgotten and not log.request_count:
            log.skipped_count = 0
    if clients:  # what they did until now may be in logs that are yet to be added
        chosen.end = min(end, time.time_ns() // 1000)
        manifest.forgotten_clients.append(chosen)
    manifest.sort_logs()
    return count - sum(log.request_count + log.reject_count for log in logs)


def _hashes(clients: Sequence[str]) -> dict[int, list[int]]:
    hashes: dict[int, list[int]] = defaultdict(list)
    for client in clients:
        if "/" in client:
            try:
                network = ipaddress.ip_network(values.network(client))
            except ValueError as error:
                raise FootfallError(f"a client cannot be {client}: {error}") from None
            length, name = network.prefixlen, str(network.network_address)
        else:
            length, name = _WHOLE_NAME, client
        hashes[length] += _hashes_of(addresses.clients(pa.array([name])), length).tolist()
    return dict(hashes)


def _hashes_of(clients: pa.Array, length: int) -> Ints:
    return hash_rows(clients) if length == _WHOLE_NAME else prefix_hashes(clients, length)


def are_theirs(clients: ForgottenClients, requests: pa.Table) -> Mask:
    if not (is_within := _are_within(clients, requests)).any():
        return is_within
    return is_within & (name_any(clients, requests["peer"]) | name_any(clients, requests["forwarded"]))


def _are_within(clients: ForgottenClients, requests: pa.Table) -> Mask:
    times = numbers(requests["time"])
    is_within: Mask = (times >= clients.start) & (times < clients.end)
    if clients.hosts:
        host = encode(requests["host"])
        is_within &= broadcast(host, mask(pc.is_in(host.dictionary, pa.array(clients.hosts))), False)
    return is_within


def name_any(clients: ForgottenClients, column: pa.ChunkedArray) -> Mask:
    """Which texts name one of the clients, with or without a port. If no clients are given, all do."""
    if not clients.hashes:
        return np.ones(len(column), bool)
    texts = encode(column)
    found = np.zeros(len(texts.dictionary), bool)
    for separator in _WORD_ENDS:
        words = pc.split_pattern_regex(texts.dictionary, separator)
        names = addresses.clients(words.flatten())
        for length, hashes in clients.hashes.items():
            is_theirs = np.isin(_hashes_of(names, length), hashes) & mask(names.is_valid())
            found[numbers(words.value_parent_indices())[is_theirs]] = True
    return broadcast(texts, found, False)


class _Rejects:
    """A rejected line has no time or host, so it shares those of the request before it, or else after it."""

    def __init__(self, logs: Sequence[Log], data: Data) -> None:
        keys = [_keys(log, data.read(file, ["line"])) for log in logs for file in log.rejects]
        self.keys = np.sort(np.concatenate([np.zeros(0, np.int64), *keys]))
        self.distances, self.is_within = np.full(len(self.keys), np.inf), np.ones(len(self.keys), bool)

    def compare_with(self, requests: pa.Table, is_within: Mask) -> None:
        """Let each rejected line take after one of these requests, if that is its nearest so far."""
        keys = keys_of(requests)
        order = np.argsort(keys, kind="stable")
        following = keys[order].searchsorted(self.keys)
        for is_before in (True, False):
            rows = order.take(following - 1 if is_before else following, mode="clip")
            distances = np.abs(keys[rows] - self.keys) + (0 if is_before else 1 << LINE_BITS)
            is_nearer = (distances < self.distances) & ((keys[rows] < self.keys) == is_before)
            is_nearer &= keys[rows] >> LINE_BITS == self.keys >> LINE_BITS
            self.distances[is_nearer] = distances[is_nearer]
            self.is_within[is_nearer] = is_within[rows[is_nearer]]

    def are_within(self, log: Log, rejects: pa.Table) -> Mask:
        return self.is_within[self.keys.searchsorted(_keys(log, rejects))]


def _keys(log: Log, rejects: pa.Table) -> Ints:
    return line_keys(np.array(log.number), numbers(rejects["line"]))
