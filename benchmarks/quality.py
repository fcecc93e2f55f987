"""Are the profiles right? Everything here runs with no options."""

import runpy
from itertools import combinations

import numpy as np
from sklearn.metrics import adjusted_rand_score

import footfall
from benchmarks import measure, synthetic
from benchmarks.planted import null_makers, profiles_of, real_visits, recover
from footfall.demo.site import SHAPES, make_site
from footfall.demo.visits import make_visits

_SEEDS = range(100, 103)
_NULL_SIZES = [300] * 8 + [600] * 8 + [1000] * 8 + [3000] * 8 + [8000] * 5 + [20_000] * 2 + [50_000]
# Visits, profiles, the share of noise, and the share of visits with one page.
_IN_NOISE = [
    (2000, 3, 0.25, 0),
    (4000, 5, 0.5, 0.5),
    (4000, 5, 0.25, 0),
    (8000, 12, 0.25, 0.5),
    (10_000, 5, 0.5, 0),
    (15_000, 20, 0.33, 0),
]


def _labels(result):
    return result.sql(
        "select client, coalesce(profile_id, 0) from sessions where robot is null order by session_id"
    )


def planted(folder, _):
    """From the log to the store's tables, with a quarter of the visits as background."""
    for shape in SHAPES:
        agreements, errors = [], []
        for seed in _SEEDS:
            for profiles, sessions in [(3, 2000), (5, 20_000), (8, 4000), (12, 40_000), (20, 8000)]:
                site = make_site(24, 40, shape, seed=seed)
                log = measure.write_log(
                    folder / "log", site, make_visits(site, sessions, profiles, seed=seed), seed=seed
                )
                result = footfall.mine(folder / "log", report=None)
                clients, labels = _labels(result).columns
                truth = dict(zip(log.clients.to_pylist(), log.truth, strict=True))
                truth = np.array([truth[client] for client in clients.to_pylist()])
                agreements.append(adjusted_rand_score(truth[truth >= 0], labels.to_numpy()[truth >= 0]))
                errors.append(abs(len(result.profiles) - profiles) / profiles)
        sites = [make_site(24, 40, shape, local, seed) for seed in _SEEDS for local in (4, 6, 8)]
        invented = [
            recover(site, make_visits(site, n, 3, background=1, seed=n))[0] > 0
            for site in sites
            for n in (500, 5000)
        ]
        yield {
            "site": shape,
            "mean ARI": f"{np.mean(agreements):.3f}",
            "worst ARI": f"{min(agreements):.3f}",
            "exact count": f"{errors.count(0)} of {len(errors)}",
            "worst error in count": f"{max(errors):.0%}",
            "pure wandering with a profile": f"{sum(invented)} of {len(invented)}",
        }


def false_profiles(folder, options):
    """How many logs with no structure have no profile, for each kind of log."""
    for name, make in null_makers(options.logs, folder).items():
        found = [profiles_of(make(count, 1000 + seed)).max() >= 0 for seed, count in enumerate(_NULL_SIZES)]
        yield {"visits": name, "logs": len(found), "with no profile": found.count(False)}


def planted_in_noise(_, __):
    for number, kind in enumerate(synthetic.NULL_KINDS):
        agreements, counted = [], 0
        for seed, (count, profiles, noise, single) in enumerate(_IN_NOISE * 2, 1000 + 100 * number):
            visits, truth = synthetic.planted_visits(kind, count, profiles, noise, seed, single)
            labels = profiles_of(visits)
            agreements.append(adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]))
            counted += abs(labels.max() + 1 - profiles) <= profiles / 10
        yield {
            "noise": kind,
            "mean ARI": f"{np.mean(agreements):.3f}",
            "worst ARI": f"{min(agreements):.3f}",
            "count within a tenth": f"{counted} of {len(agreements)}",
        }


def steady(folder, options):
    """How the profiles of real logs change when 2% of the visits go, and as the second half comes in seven parts."""
    for log, visits in zip(
        sorted(options.logs.glob("*.log.gz")), real_visits(options.logs, folder), strict=True
    ):
        labels, kept = (
            profiles_of(visits),
            np.flatnonzero(np.random.default_rng(0).random(len(visits)) > 0.02),
        )
        nights = [profiles_of(visits[: len(visits) * night // 14]).max() + 1 for night in range(8, 14)]
        yield {
            "log": log.name.partition(".")[0],
            "ARI without 2% of the visits": f"{adjusted_rand_score(labels[kept], profiles_of([visits[n] for n in kept])):.2f}",
            "profiles on seven nights": " ".join(map(str, [*nights, labels.max() + 1])),
        }


def real(_, options):
    for log in sorted(options.logs.iterdir()) if options.logs else ():
        results = [footfall.mine(log, report=None, seed=seed) for seed in range(3)]
        counts = results[0].accounting
        row = {
            "log": log.name.partition(".")[0],
            "rejected lines": f"{counts['rejected']} of {sum(counts.values()):,}",
            "profiles": len(results[0].profiles),
            "worst ARI between seeds": f"{min(adjusted_rand_score(*pair) for pair in combinations([_labels(result)[1] for result in results], 2)):.2f}",
        }
        if options.scorer:
            row |= dict.fromkeys(["bits saved", "best peer", "ratio"], "")
            if row["profiles"]:
                _, bits = runpy.run_path(str(options.scorer))["score"](log)
                ours, peer = bits.pop("footfall"), max(bits, key=bits.get)
                row |= {
                    "bits saved": f"{ours:.2f}",
                    "best peer": f"{peer} {bits[peer]:.2f}",
                    "ratio": f"{ours / bits[peer]:.2f}" if bits[peer] > 0 else "",
                }
        yield row
