"""Warnings about files. Each is given once, since the store remembers it for the file and its rotations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from footfall.logs.sources import UNREADABLE, Source
from footfall.store.manifest import Manifest, Notice
from footfall.terminal import counted

# A date, or a number and a codec at the end. Rotation adds these to a name.
_ROTATION = re.compile(r"[._-]?\d{4}-\d\d-\d\d|[._-]?\d{6,}|(\.\d+)?(\.(gz|bz2|xz|zst))?$")
_MOST_NAMED = 20  # files in one run's warnings of one kind, so that the first run on an archive is readable
_OLD_UNREADABLE = "unreadable rotation"  # told apart, lest it hide that the live log is unreadable too
# A run that reads a file's rotations and does not meet these again has seen them mended.
_MENDABLE = (UNREADABLE, _OLD_UNREADABLE, "foreign", "some rejects", "most rejects")


@dataclass(frozen=True)
class Problem:
    """Something that is wrong with one source."""

    source: Source
    kind: str
    warning: str
    error: str = ""  # what to say if the run has nothing else to read
    fingerprint: str = ""  # if it was skipped, and would be again as long as this stays the same
    subject: str = ""  # what it is of, if that is more than the file and its rotations


def _family(source: Source) -> str:
    """The name that a file has in common with its rotations."""
    return _ROTATION.sub("", source.name)


def new_warnings(problems: Sequence[Problem], seen: Iterable[Source], manifest: Manifest) -> list[str]:
    """The warnings that the store has not yet given. `seen` are the sources that it has examined."""
    given = {(notice.subject, notice.kind): notice for notice in manifest.notices}
    families = set(map(_family, seen))
    groups: dict[tuple[str, str], list[Problem]] = defaultdict(list)
    for problem in problems:
        subject = problem.subject or _family(problem.source)
        is_old = problem.kind == UNREADABLE and subject != problem.source.name
        groups[subject, _OLD_UNREADABLE if is_old else problem.kind].append(problem)
    notices = {
        key: notice for key, notice in given.items() if key[0] not in families or key[1] not in _MENDABLE
    }
    by_kind: dict[str, list[list[Problem]]] = defaultdict(list)
    for (subject, kind), group in groups.items():
        fingerprints = sorted({problem.fingerprint for problem in group} - {""})
        notices[subject, kind] = Notice(subject=subject, kind=kind, fingerprints=fingerprints)
        if (subject, kind) not in given and (told := [problem for problem in group if problem.warning]):
            by_kind[kind].append(told)
    manifest.notices = [notices[key] for key in sorted(notices)]
    warnings = []
    for of_kind in by_kind.values():
        rest = [problem for group in of_kind[_MOST_NAMED - 1 :] for problem in group]
        for first, *others in filter(None, [*of_kind[: _MOST_NAMED - 1], rest]):
            more = f" The like holds for {counted(len(others), 'more file')}." if others else ""
            warnings.append(first.warning + more)
    return list(dict.fromkeys(warnings))
