"""How good the recommender is, beside the usual baselines, and how fast it answers."""

import json
import re
import subprocess
import sys
import tarfile
import time
from datetime import timedelta
from urllib.parse import urlencode

import numpy as np
from scipy import sparse

import footfall
from benchmarks import measure
from footfall.demo.site import make_site
from footfall.demo.visits import make_visits
from footfall.recommend.ranker.learning import metrics
from footfall.recommend.ranker.ranking import MRR_DEPTH
from footfall.recommend.recommender import Recommender

_LOGS = ("epa-1995", "wikispeedia", "shop-clicks-2000")
# Features are chosen on the first two logs. The others only confirm that a dropped one is not missed.
_CHOSEN_ON, _HELD_OUT = ("epa-1995", "news-clicks-2017"), ("wikispeedia", "shop-clicks-2000")
_HALF_LIVES = (900, 3600, 4 * 3600, 86_400, 7 * 86_400, np.inf)  # seconds
_MOST_CLICKS = 12_000
_VISITS = """
    select min(time), list(url order by position), list(epoch(time) order by position)
    from page_views join urls using (url_id) join sessions using (session_id)
    where robot is null group by session_id order by all"""
# The server as `footfall serve` runs it, with one more route.
_SERVER = """
import sys
from starlette.responses import Response
from starlette.routing import Route
from footfall.serve.app import recommender_app
from footfall.serve.server import run

async def empty(request):
    return Response()

app = recommender_app(sys.argv[1])
app.routes.insert(0, Route("/empty", empty))
run(app, "127.0.0.1", 0, lambda address: print(address, flush=True))
"""
_WRK_SCRIPT = """
local requests, at = {}, 0
function init(args)
  for query in io.lines(args[2]) do requests[#requests + 1] = wrk.format("GET", args[1] .. "?" .. query) end
end
function request() at = at % #requests + 1 return requests[at] end
"""


def _split(log, store, horizon=timedelta.max, **options):
    """Mine only the time before the last fifth of the visits. Returns that, and the later clicks.

    A click is the pages so far and the next one, wherever that is new to the visit. Only `mine` without a
    store fits its models on the selection, so they are in a temporary store that goes with the result.
    """
    starts, visits, _ = footfall.ingest(log, store=store).sql(_VISITS).to_pydict().values()
    cut = starts[len(starts) * 4 // 5]
    result = footfall.mine(log, until=f"{cut.isoformat()}+00:00", report=None, rules="none", **options)
    later = [
        visit for start, visit in zip(starts, visits, strict=True) if timedelta(0) <= start - cut < horizon
    ]
    clicks = [
        (visit[:at], visit[at])
        for visit in later
        for at in range(1, len(visit))
        if visit[at] not in visit[:at]
    ]
    chosen = np.random.default_rng(0).permutation(len(clicks))[:_MOST_CLICKS]
    return result, [clicks[row] for row in chosen]


def _rows(visits, page_ids, weight):
    """A row for each visit. A page is weighted by how many views ago it was last seen."""
    cells = {
        (row, page_ids[page]): weight(len(visit) - 1 - at)
        for row, visit in enumerate(visits)
        for at, page in enumerate(visit)
        if page in page_ids
    }
    matrix = sparse.csr_array(
        (list(cells.values()), np.reshape(list(cells), (-1, 2)).T), (len(visits), len(page_ids))
    )
    matrix.eliminate_zeros()
    return matrix.astype(np.float32)


def _baselines(result, visits, times, page_ids):
    """By family, functions from pasts to scores. The usual settings of each are tried, and the best on the test counts."""
    pages = np.array([page_ids[url] for visit in visits for url in visit])
    owner, shape = np.repeat(np.arange(len(visits)), list(map(len, visits))), (len(page_ids),) * 2
    ages = times.max() - times
    recencies = [0.5 ** (ages / half_life) for half_life in _HALF_LIVES]

    def rules(recency, power, reach=10):
        """What follows each page, weighted by its age and by how many steps later it came."""
        return sum(
            sparse.csr_array(
                ((owner[n:] == owner[:-n]) * recency[n:] / n**power, (pages[:-n], pages[n:])), shape
            )
            for n in range(1, reach + 1)
        )

    def popular(recency):
        return np.bincount(pages, recency, len(page_ids))

    def always(scores):
        return lambda pasts: np.tile(scores, (len(pasts), 1))

    transitions = rules(recencies[-1], 1, reach=1)
    has = _rows(visits, page_ids, lambda age: 1)
    norms = (has / np.sqrt(has.sum(axis=1))[:, None]).T.tocsr()

    def after(counts):
        return lambda pasts: (_rows(pasts, page_ids, lambda age: 0 if age else 1) @ counts).toarray()

    def backed_off(score, recency):
        """Popularity at the same half-life breaks ties, and orders the pages that the score lacks."""
        share = popular(recency) / recency.sum()
        return lambda pasts: np.where((found := score(pasts)) > 0, found * (1 + 1e-6 * share), share - 1)

    def neighbours(count, decay, must_follow):
        def score(pasts):
            similarity = _rows(pasts, page_ids, lambda age: decay**age) @ norms
            similarity.data *= 1 + 1e-4 * similarity.indices / len(visits)  # of equals, the latest
            for row in np.split(similarity.data, similarity.indptr[1:-1]):
                row[np.argpartition(-row, min(count, len(row) - 1))[count:] if len(row) else []] = 0
            similarity.eliminate_zeros()
            found = (similarity**2 @ has).toarray()
            return found * np.where(after(transitions)(pasts) > 0, 1 + 1e-3, 1e-3) if must_follow else found

        return score

    vectors = result.profile_urls  # it masks the names that may hold a secret
    vectors = vectors.filter([url in page_ids for url in vectors["url"].to_pylist()]).to_pydict()
    cells = vectors["profile_id"], [page_ids[url] for url in vectors["url"]]
    degrees = sparse.csr_array((vectors["degree"], cells), (max(cells[0], default=0) + 1, len(page_ids)))

    def profiles(pasts):
        placed = result.assign(pasts)
        return placed.memberships @ degrees[placed.profile_ids].toarray()

    plain = recencies[-1]
    return {
        "popularity": [always(popular(recency)) for recency in recencies],
        "profiles alone": [backed_off(profiles, plain)],
        "Markov": [backed_off(after(transitions), plain)],
        "sequential rules": [
            backed_off(after(rules(recency, power)), recency) for recency in recencies for power in (1, 2)
        ],
        "session kNN": [
            backed_off(neighbours(*setting), plain)
            for setting in ((100, 1, False), (100, 0.5, False), (100, 0.5, True), (500, 0.3, True))
        ],
    }


def _scored(score, clicks, page_ids, allowed):
    """Scores with each set of allowed pages. No page that was seen is offered, and names break ties."""
    ranks, order = [], np.arange(len(page_ids))
    for start in range(0, len(clicks), 500):
        pasts, targets = zip(*clicks[start : start + 500], strict=True)
        values, targets = score(pasts), np.array([page_ids.get(url, -1) for url in targets])[:, None]
        values[_rows(pasts, page_ids, lambda age: 1).nonzero()] = -np.inf
        clicked = np.take_along_axis(values, targets, 1)
        is_ahead = (values > clicked) | ((values == clicked) & (order <= targets))
        ranks.append(
            [
                np.where(
                    (targets >= 0) & is_allowed[targets],
                    np.count_nonzero(is_ahead & is_allowed, axis=1, keepdims=True),
                    MRR_DEPTH + 1,
                ).ravel()
                for is_allowed in allowed
            ]
        )
    return [metrics(row) for row in np.concatenate(ranks, axis=1)]


def _best_baselines(result, clicks, safe_urls):
    """Each family's best hit rate and MRR, with any page and with only the safe ones."""
    _, visits, times = result.sql(_VISITS).to_pydict().values()
    page_ids = {url: page for page, url in enumerate(sorted({url for visit in visits for url in visit}))}
    allowed = {"any": np.ones(len(page_ids), bool), "safe": np.isin(list(page_ids), safe_urls)}
    tried = {
        name: [_scored(score, clicks, page_ids, allowed.values()) for score in family]
        for name, family in _baselines(result, visits, np.concatenate(times), page_ids).items()
    }
    return {
        pages: {
            name: np.max([[*trial[column].values()] for trial in trials], axis=0)
            for name, trials in tried.items()
        }
        for column, pages in enumerate(allowed)
    }


def quality(folder, options):
    """Hit rate at 5 / MRR at 20. Baselines are scored on any page, and on those that are safe to offer."""
    runs = [
        (log, "", {})
        for name in (*_CHOSEN_ON, *_HELD_OUT)
        if options.logs
        for log in options.logs.glob(f"{name}.*")
    ]
    if options.sites:
        with tarfile.open(options.sites / "wikispeedia.tar.gz") as archive:
            archive.extractall(folder / "site", filter="data")
        runs += [
            (log, " with --site", {"site": folder / "site"}) for log, *_ in runs if "wikispeedia" in log.name
        ]
    # Most of the news that is read after the cut is not yet out, so it is also tested as if mined often.
    runs += [
        (log, ", next 2 hours", {"horizon": timedelta(hours=2)}) for log, *_ in runs if "news" in log.name
    ]
    for log, variant, settings in runs:
        result, clicks = _split(log, folder / f"store-{log.name}", **settings)
        recommender = Recommender(result.store)
        offered = (
            [page.url for page in found.pages]
            for found in recommender.recommend_many((past for past, _ in clicks), MRR_DEPTH)
        )
        ranks = [
            urls.index(page) + 1 if page in urls else MRR_DEPTH + 1
            for urls, (_, page) in zip(offered, clicks, strict=True)
        ]
        ours = metrics(np.array(ranks))
        name, own = log.name.partition(".")[0], np.array([*ours.values()])
        safe_urls = [page.url for page in recommender.public_pages()]
        for pages, best in _best_baselines(result, clicks, safe_urls).items():
            rivals = np.max([*best.values()], axis=0)
            yield {
                "log": name + variant,
                "held out": "yes" if name in _HELD_OUT else "no",
                "clicks": f"{len(clicks):,}",
                "baselines' pages": pages,
                **{name: "{:.3f} / {:.3f}".format(*pair) for name, pair in {**best, "footfall": own}.items()},
                "× best baseline": "{:.3f} / {:.3f}".format(*own / rivals),
                "× popularity": "{:.1f} / {:.1f}".format(*own / best["popularity"]),
            }


def _stores(folder, options):
    """Each store's name and path, with pasts that it has not seen."""
    if not (logs := [log for name in _LOGS if options.logs for log in options.logs.glob(f"{name}.*")]):
        site = make_site(24, 100)
        measure.write_log(folder / "generated.log", site, make_visits(site, 20_000, 12))
        logs = [folder / "generated.log"]
    for log in logs:
        name = log.name.partition(".")[0]
        result, clicks = _split(log, folder / name)
        yield name, result.store, [past[-12:] for past, _ in clicks]


def load(folder, options, seconds=4):
    """wrk on loopback, against one server process. The requests go through the held-out pasts."""
    (folder / "wrk.lua").write_text(_WRK_SCRIPT)
    for name, store, pasts in _stores(folder, options):
        (folder / "queries").write_text("\n".join(urlencode({"page": past}, doseq=True) for past in pasts))
        with subprocess.Popen(
            [sys.executable, "-c", _SERVER, store], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                address = server.stdout.readline().strip()
                wrk = ["wrk", "-t1", "-c32", f"-d{seconds}s", "-s", folder / "wrk.lua", address, "--"]
                routes = ["/empty", "/recommendations.json"] * 3
                outputs = [
                    subprocess.check_output([*wrk, route, folder / "queries"], text=True) for route in routes
                ]
            finally:
                server.terminate()
        rates = [float(re.search(r"Requests/sec: +([\d.]+)", output)[1]) for output in outputs]
        empty, ours = np.median(rates[::2]), np.median(rates[1::2])
        errors = re.findall(r"(?:connect|read|write|timeout|3xx responses:) (\d+)", "".join(outputs))
        yield {
            "log": name,
            "empty route, requests/s": f"{empty:,.0f}",
            "recommendations": f"{ours:,.0f}",
            "ratio": f"{ours / empty:.2f}",
            "errors": sum(map(int, errors)),
        }


def bulk(folder, options, count=200_000):
    """Visits answered each second, five pages each. The command's time includes its start."""
    for name, store, pasts in _stores(folder, options):
        yield {"log": name, **_rates(store, (pasts * (count // len(pasts) + 1))[:count])}


def _rates(store, pasts):
    lines, recommender = "".join(json.dumps(past) + "\n" for past in pasts).encode(), Recommender(store)
    command, few = (
        [sys.executable, "-m", "footfall", "recommend", "--store", store],
        pasts[: len(pasts) // 10],
    )
    once = measure.seconds(lambda: subprocess.run([*command, *pasts[0]], check=True, capture_output=True))
    start = time.perf_counter()
    answered = subprocess.run([*command, "-"], input=lines, check=True, capture_output=True).stdout.count(
        b"\n"
    )
    piped = time.perf_counter() - start
    many = measure.seconds(lambda: sum(1 for _ in recommender.recommend_many(few)))
    single = measure.seconds(lambda: sum(1 for _ in map(recommender.recommend, few)))
    return {
        "one command, s": f"{once:.2f}",
        "`recommend -`, visits/s": f"{answered / piped:,.0f}",
        "`recommend_many`": f"{len(few) / many:,.0f}",
        "`recommend`": f"{len(few) / single:,.0f}",
    }
