"""Fit the recommender to the sessions in a store."""

from footfall.job import Job
from footfall.store.manifest import Stage
from footfall.store.writer import Store
from footfall.visits.people import People


def build_recommender(store: Store, people: People, job: Job) -> Stage:
    return Stage(facts={"evaluation": None}, inputs=store.manifest.stages["visits"].inputs)
