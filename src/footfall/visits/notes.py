"""What the stretches show when taken together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from footfall.settings import Settings
from footfall.store.manifest import Stretch
from footfall.visits import proxies
from footfall.visits.kinds import KIND_NAMES


def has_several_hosts(stretches: Sequence[Stretch]) -> bool:
    """Robots try any host name that leads here, so only people's requests count, if there are any."""
    name = "people_hosts" if any(it.facts["causes"][0] for it in stretches) else "hosts"
    return len({host for it in stretches for host in it.facts[name]}) > 1


def facts(stretches: Sequence[Stretch]) -> dict[str, Any]:
    return {
        "kinds": _kinds(stretches),
        **{name: sum(it.facts[name] for it in stretches) for name in ("people", "robots")},
        "own_hosts": sorted({host for it in stretches for host in it.facts["own_hosts"]}),
    }


def _kinds(stretches: Sequence[Stretch]) -> dict[str, int]:
    counts = {name: sum(it.facts["kinds"][name] for it in stretches) for name in KIND_NAMES}
    return {name: count for name, count in counts.items() if count}


def warnings(stretches: Sequence[Stretch], settings: Settings) -> list[str]:
    if not stretches:
        return []
    causes, (masked, clients), (agentless, views) = (
        np.sum([it.facts[name] for it in stretches], axis=0) for name in ("causes", "masked", "agentless")
    )
    kinds = _kinds(stretches)
    notes = [
        f"Visitors are hidden, so no visits were built from {share:.0%} of page views. They {cause}."
        for cause, share in zip(proxies.CAUSES, causes[1:] / max(1, causes.sum()), strict=True)
        if share >= proxies.NOTABLE
    ]
    if clients > 1 and masked >= 0.9 * clients:
        notes.append(
            "Addresses are masked (anonymised). Neighbours with the same browser count as one visitor, "
            "so visits are fewer and longer than they really were."
        )
    if kinds.keys() == {"unselected"}:
        notes.append(
            "No request is within --since, --until and --host."
            + " Not every log records hosts." * bool(settings.host)
        )
    if agentless > 0.5 * views:
        notes.append(
            "The log has no user agents. Robots are known only by behaviour, "
            "and people who share an address count as one visitor."
        )
    if "prefetch" in kinds:
        notes.append(
            "Prefetches were set aside. Without request headers, some real clicks "
            "look the same, so some page views may be missing."
        )
    return notes
