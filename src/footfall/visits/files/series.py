"""Group logs into series, and read what their names say.

A series is a log file with its rotations, such as access.log, access.log.1 and access.log-20260310.gz.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
import pyarrow as pa

from footfall.columns import Ints, Mask
from footfall.store.manifest import Log
from footfall.store.schema import site_of

IIS = "iis"  # the format of a server that ignores case
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_ROTATION = re.compile(
    r"(\.\d+)?(\.(gz|bz2|xz|zst|lz4))?$|\.\d+(?=\.log)"
    rf"|[-_.]?((19|20)\d\d[-_./][01]\d|\d{{6}})([-_./:t]?\d)*|[-_.]({_MONTH})-?\d+",
    re.IGNORECASE,
)
# Words that name a kind of log or one of several servers, and so say nothing of the site.
_GENERIC = (
    r"(access|acc|request|transfer|combined|custom|main|default|ssl|tls|https?|proxy|(front|back)(end)?"
    r"|nginx|apache2?|httpd|caddy|tomcat|localhost|logs?|txt|json|old|u|ex"
    r"|(web|www|srv|server|node|app|lb|host|vm|edge|cache|worker|proxy|(front|back)(end)?)[-_]?\d+)"
)
_AROUND_LABEL = re.compile(rf"^({_GENERIC}([-_.]+|$))+|([-_.]+{_GENERIC})+$")
# Any other ending is as likely a word in a file's name, as in site.jan.log.
_HOST = re.compile(
    r"([a-z\d-]+\.)+([a-z]{2}|com|org|net|edu|gov|mil|int|info|biz|app|dev|xyz|shop|blog|site|online|store"
    r"|tech|cloud|local|lan|internal|test|example)"
)
_BRIEF = 60 * 10**6  # the two sides of a rotation may share this long


@dataclass(frozen=True)
class LogIndex:
    """What a task must know of each request's log. The arrays are indexed by the log's number."""

    ranks: Ints  # its place in the order of the logs, or -1 if it does not count
    series: Ints
    ignores_case: Mask
    sites: Mapping[int, Sequence[str]]  # of the series whose requests name none, the main one first

    def series_of(self, requests: pa.Table) -> Ints:
        return self.series.take(requests["log"]) if self.series.any() else np.zeros(len(requests), np.int32)


def index_logs(logs: Sequence[Log]) -> tuple[LogIndex, list[str]]:
    """The index, with no sites yet, and the name of each series. `logs` are in order of their starts."""
    size = max((log.number for log in logs), default=0) + 2
    index = LogIndex(np.full(size, -1, np.int32), np.zeros(size, np.int32), np.zeros(size, bool), {})
    index.ranks[[log.number for log in logs]] = np.arange(len(logs))
    index.ignores_case[[log.number for log in logs if IIS in log.formats]] = True
    by_name = defaultdict(list)
    for log in logs:
        if log.request_count:
            by_name[_ROTATION.sub("", log.file)].append(log)
    series = defaultdict(list)
    for name, alike in by_name.items():
        # Logs of one name that run side by side came from different folders, or through a pipe.
        is_rotated = not any(are_concurrent(one.span, other.span) for one, other in pairwise(alike))
        for log in alike:
            series[name if is_rotated else f"{name}\n{log.opening}"].append(log.number)
    names = sorted(series)
    for number, name in enumerate(names):
        index.series[series[name]] = number
    return index, names


def are_concurrent(one: tuple[int, int], other: tuple[int, int]) -> bool:
    """Whether most of the shorter period lies within the other."""
    shared = min(one[1], other[1]) - max(one[0], other[0])
    return shared > max(_BRIEF, min(one[1] - one[0], other[1] - other[0]) / 2)


def labels_of(names: Collection[str]) -> dict[str, str]:
    """What is particular in each series' name: a host if it has one, or else its last telling part.

    So shop/ssl_access.log has the label "shop", and access.log none.
    """
    paths = {name: re.split(r"[/\\]", name.partition("\n")[0].lower().replace(" ", "-")) for name in names}
    folders = zip(*(path[:-1] for path in paths.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    labels = {}
    for name, path in paths.items():
        parts = [site_of(_AROUND_LABEL.sub("", part)) for part in reversed(path[shared:])]
        labels[name] = next(filter(is_host, parts), None) or next(filter(None, parts), "")
    return labels


def is_host(label: str) -> bool:
    return bool(_HOST.fullmatch(label))
