"""Fit the recommender to the sessions in a store."""

from datetime import UTC, datetime

import numpy as np

from footfall.columns import count_distinct
from footfall.job import Job
from footfall.recommend.answers import answers_for
from footfall.recommend.gathering import gather
from footfall.recommend.learning import learn
from footfall.recommend.pages import href_of, titles_of
from footfall.recommend.safety import LEAST_VISITORS, Safety, open_pages
from footfall.recommend.saved import Saved
from footfall.store.manifest import Stage
from footfall.store.writer import Store
from footfall.visits.sample import People


def build_recommender(store: Store, people: People, job: Job) -> Stage:
    inputs = store.manifest.stages["visits"].inputs
    if not len(people.pages):
        return Stage(facts={"evaluation": None}, inputs=inputs)
    job.progress.step("Learning what to recommend")
    found = gather(store, people, job)
    traffic, urls = found.traffic, found.urls
    is_wanted = count_distinct(traffic.views, found.clients, len(urls)) >= LEAST_VISITORS
    is_wanted[traffic.link_targets] = True
    answers = answers_for(urls, is_wanted, int(found.started[0]), store, job)
    is_open = open_pages(urls, traffic, answers) & ~found.is_withheld
    safety = Safety.of(traffic, found.clients, is_open, urls)
    offered = safety.offered(len(traffic.profiles))
    weights, evaluation = learn(traffic, safety.offered, job)

    names, shown = urls.to_pylist(), urls.filter(offered).to_pylist()
    hrefs, titles = np.full((2, len(names)), "", object)
    hrefs[offered] = list(map(href_of, shown, answers.paths.filter(offered).to_pylist()))
    titles[offered] = titles_of(shown, found.titles.filter(offered).to_pylist())
    saved = Saved(traffic, names, hrefs.tolist(), titles.tolist(), weights, found.profiles)
    stage = saved.write(store.data)
    stage.inputs, stage.facts["offered"] = inputs, len(shown)
    stage.facts["evaluation"] = evaluation and {
        "visits": len(traffic.profiles) - evaluation.first_visit,
        "clicks": evaluation.clicks,
        "since": datetime.fromtimestamp(found.started[evaluation.first_visit] // 10**6, UTC).isoformat(),
        "scores": evaluation.scores,
    }
    return stage
