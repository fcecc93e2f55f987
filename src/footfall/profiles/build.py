"""Derive the profile tables from the sessions in a store."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from footfall.compiled import on_compiling
from footfall.job import Job
from footfall.profiles import saved
from footfall.profiles.assignment import write_assignments
from footfall.profiles.describe import identity, measures
from footfall.profiles.describe.groups import group_profiles
from footfall.profiles.describe.names import name_profiles
from footfall.profiles.describe.outline import Outline
from footfall.profiles.medoids import published
from footfall.profiles.medoids.dissimilarity import SessionDissimilarity
from footfall.profiles.mixture import auto
from footfall.profiles.model import LEAST_SESSIONS, Profiles
from footfall.profiles.sessions import SessionSequences
from footfall.profiles.subjects import Content
from footfall.profiles.tree import PageTree, path_tree
from footfall.store import manifest
from footfall.store.manifest import PROFILE_MODEL
from footfall.store.writer import Store
from footfall.visits.sample import SessionSample


def build_profiles(store: Store, sample: SessionSample, job: Job) -> manifest.Profiles:
    settings, count = job.settings, len(sample.session_ids)
    earlier, record = saved.earlier(store, settings.method), manifest.Profiles()
    if earlier and (before := store.manifest.profiles):  # a run that finds nothing must not cost the numbers
        record = replace(before, tables={PROFILE_MODEL: before.tables[PROFILE_MODEL]}, hub_only=0)
    record.method, record.seed, record.warnings = settings.method, settings.seed, []
    if count < LEAST_SESSIONS:
        record.why_none = f"a profile needs three visits by people, and the log has {count}"
        return record
    job.progress.step("Finding profiles")
    sequences = SessionSequences.of(sample.bounds, sample.pages, len(sample.urls), sample.clients)
    paths = path_tree(sample.urls)
    announced = on_compiling(lambda: job.progress.step("Compiling, which only a first run needs"))
    with announced, threadpool_limits(1):  # sums in another order could break a tie another way
        found = find(sequences, sample.urls, paths, job, _content(store, sample))
        if found.model.count:
            job.progress.step("Describing profiles")
            _describe(found, sequences, sample, paths, earlier, record, store, job)
    record.tree = found.tree_name
    record.why_none = "chance and the site's links could explain all that these visits have in common"
    if settings.profiles and found.model.count < settings.profiles:
        record.warnings.append(
            f"--profiles is {settings.profiles}, "
            f"but the sessions hold only {found.model.count} that are distinct and valid."
        )
    if found.model.count and not found.is_sure:
        record.warnings.append(
            "Chance and the site's links could explain these profiles. More logs would tell."
        )
    return record


def find(
    sequences: SessionSequences, urls: pa.Array, paths: PageTree, job: Job, content: Content | None = None
) -> Profiles:
    """Find the profiles by the method that the settings name."""
    if job.settings.method == "auto":
        return auto.find_profiles(sequences, urls, paths, content or Content(np.ones(len(urls), bool)), job)
    return published.find_profiles(sequences, paths, job)


def _content(store: Store, sample: SessionSample) -> Content:
    tables = store.manifest.tables()
    if not tables.get("url_topics"):
        return Content(sample.is_named)
    pages, topics = store.data.read_all(tables["url_topics"]), store.data.read_all(tables["topics"])
    topic = pages["topic_id"].take(pc.index_in(sample.url_ids, pages["url_id"]))
    index = pc.index_in(topic, topics["topic_id"]).fill_null(-1).to_numpy()
    return Content(sample.is_named, index, topics["name"].to_pylist())


def _titles(store: Store, sample: SessionSample) -> dict[int, str]:
    if not (files := store.manifest.tables().get("site_pages")):
        return {}
    table = store.data.read_all(files, ["url_id", "title"]).drop_null()
    return dict(zip(sample.page_of[table["url_id"]].tolist(), table["title"].to_pylist(), strict=True))


def _describe(
    found: Profiles,
    sequences: SessionSequences,
    sample: SessionSample,
    paths: PageTree,
    earlier: identity.Earlier | None,
    record: manifest.Profiles,
    store: Store,
    job: Job,
) -> None:
    """Name and measure the profiles, and write their tables."""
    sets, count = sequences.sets, found.model.count
    outline = Outline(sets, found.placement.labels, count, paths, sample.safe_urls)
    names = name_profiles(outline, found.is_hub, _titles(store, sample), found.names)
    identities = identity.identify(outline.vectors, outline.sizes, names, sample.urls, found.is_hub, earlier)
    counts = outline.vectors * outline.sizes[:, None]
    sites = store.manifest.sessions.sites
    names, record.warnings = identity.renamed(identities, job.settings.names, counts, sample.urls, sites)
    ids, labels = np.array(identities.ids, np.int32), found.placement.labels[sequences.rows]

    members = [np.flatnonzero(labels == profile) for profile in range(count)]
    measure, random = SessionDissimilarity(sets, found.tree), np.random.default_rng(job.settings.seed)
    rows = [sequences.rows[sessions] for sessions in members]
    distances, medoids = measures.distances_and_medoids(measure, rows, random)
    medoids = medoids if found.medoids is None else found.medoids
    first_of = np.unique(sequences.rows, return_index=True)[1]
    entries, routes, exits = zip(*job.map(measures.usual_path, map(sequences.take, members)), strict=True)
    stability = measures.stability(sequences, found, job)
    tables = {
        "profiles": pa.table(
            {
                "profile_id": ids,
                "name": names,
                "medoid_session_id": sample.session_ids[first_of[medoids]],
                "stability": pa.array(stability, mask=np.isnan(stability)),
                "entry_url": sample.safe_urls.take(list(entries)),
                "exit_url": sample.safe_urls.take(list(exits)),
                "usual_path": [sample.safe_urls.take(route).to_pylist() for route in routes],
                **group_profiles(outline, found.is_hub, names),
            }
        ).sort_by("profile_id"),
        "profile_distances": pa.table(
            {
                "profile_id": ids.repeat(count),
                "other_id": np.tile(ids, count),
                "distance": distances.ravel().round(6),
            }
        ),
    }
    if sections := [
        {"profile_id": ids[profile], **row} for profile in range(count) for row in outline.sections(profile)
    ]:
        tables["profile_sections"] = pa.Table.from_pylist(sections)
    record.identities = identities
    tables[PROFILE_MODEL] = saved.save(found.model, record, sample.urls, outline.vectors)
    record.tables, record.hub_only = write_assignments(found, sequences.rows, ids, sample, job)
    record.tables |= store.data.write_all(tables)
