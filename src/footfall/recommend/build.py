"""Fit the recommender to the sessions in a store."""

from dataclasses import replace

from footfall.columns import count_distinct
from footfall.job import Job
from footfall.privacy import LEAST_VISITORS
from footfall.recommend.inputs.dataset import read_dataset
from footfall.recommend.inputs.responses import responses_for
from footfall.recommend.inputs.safety import Safety
from footfall.recommend.pages import href_of
from footfall.recommend.ranker.learning import learn
from footfall.recommend.saved import Saved
from footfall.store.manifest import Recommender
from footfall.store.writer import Store
from footfall.visits.sample import SessionSample


def build_recommender(store: Store, sample: SessionSample, job: Job) -> Recommender:
    """Decide which pages may be offered, learn the ranker's weights, and write both to the store."""
    if not len(sample.pages):
        return Recommender()
    job.progress.step("Learning what to recommend")
    dataset = read_dataset(store, sample, job)
    traffic, urls = dataset.traffic, dataset.urls
    is_wanted = count_distinct(traffic.views, dataset.clients, len(urls)) >= LEAST_VISITORS
    is_wanted[traffic.link_targets] = True
    latest = replace(sample.selection, start=int(dataset.started[0]))
    responses = responses_for(urls, is_wanted, latest, store, job)
    safety = Safety(dataset, responses)
    offered = safety.offered(len(traffic.profiles))
    weights, evaluation = learn(traffic, dataset.started, safety.offered, job)

    names = urls.to_pylist()
    spelled = zip(names, responses.paths.to_pylist(), offered, strict=True)
    hrefs = [href_of(url, served) if is_offered else "" for url, served, is_offered in spelled]
    titles = [href and title for href, title in zip(hrefs, dataset.titles, strict=True)]
    model = Saved(traffic, names, hrefs, titles, weights, dataset.profiles).write(store.data)
    model.evaluation = evaluation
    return model
