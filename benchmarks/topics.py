"""Topics against known subjects, and against resiliparse with scikit-learn. The whole job against a script."""

import re
import sys
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks import measure
from footfall.demo.site import make_site, write_site
from footfall.demo.visits import make_visits
from footfall.job import Job
from footfall.settings import Settings
from footfall.topics.assignment import with_own_text
from footfall.topics.model import NO_TOPIC, find_topics
from footfall.topics.pages import boilerplate, corpus
from footfall.topics.pages.folder import Folder

_MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")  # Debian's postgresql-doc-15
_UNSEEN_SEEDS = range(300, 305)  # none of these drew a site that the method was chosen on


def _sites(folder, options):
    if options.sites:
        with tarfile.open(options.sites / "wikispeedia.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        lines = (options.sites / "wikispeedia-subjects.tsv").read_text(encoding="utf-8").splitlines()
        yield (
            "Wikispeedia",
            folder,
            {url + ".html": subject for url, subject in (line.split("\t") for line in lines)},
        )
    if _MANUAL.is_dir():  # a page's subject is the chapter above it, if that has a dozen pages
        above = {
            "/" + path.name: re.search(r'accesskey="u" href="(.*?)"', path.read_text("utf-8"))
            for path in sorted(_MANUAL.glob("*.html"))
        }
        sizes = Counter(link[1] for link in above.values() if link)
        yield (
            "PostgreSQL's manual",
            _MANUAL,
            {url: link[1] for url, link in above.items() if link and sizes[link[1]] >= 12},
        )


def _peer(texts, count, terms, seed=0):
    options = (
        {"stop_words": "english"} if terms == "words" else {"analyzer": "char_wb", "ngram_range": (3, 3)}
    )
    vectors = TfidfVectorizer(sublinear_tf=True, min_df=2, **options).fit_transform(texts)
    points = normalize(TruncatedSVD(100, random_state=seed).fit_transform(vectors))
    return KMeans(count, n_init=10, random_state=seed).fit_predict(points)


def _pages(root, urls):
    """Read the pages as the topics stage does, without the store, which the peer does not write either."""
    folder = Folder(root, [""], None)
    batches = (urls[at : at + corpus.BATCH] for at in range(0, len(urls), corpus.BATCH))
    read = Job().map(lambda batch: corpus.read_pages(batch, folder, {}), batches)
    pages = [page for batch in read for page in batch]
    outcomes = boilerplate.outcomes(
        [boilerplate.fingerprint(page.outcome, page.title, page.text) for page in pages], []
    )
    common = boilerplate.common_lines([page.text for page in pages])
    pages = [with_own_text(*read_as, common) for read_as in zip(pages, outcomes, strict=True)]
    return [page for page in pages if page.outcome == "read"]


def _ours(pages, **options):
    with threadpool_limits(1):
        found = find_topics(pages, Job(Settings.read(options)))
    if found is None:
        return np.full(len(pages), NO_TOPIC)
    return np.where(found.labels == NO_TOPIC, NO_TOPIC, found.topic_of[found.labels])


def _row(root, subjects, terms):
    from resiliparse.extract.html2text import extract_plain_text

    pages = _pages(root, list(subjects))
    truth, urls = [subjects[page.url] for page in pages], [page.url for page in pages]
    count, texts = len(set(truth)), [page.text for page in pages]

    def score(cluster):
        return np.mean([normalized_mutual_info_score(truth, cluster(seed)) for seed in range(3)])

    def peer_from_html():
        _peer(
            [extract_plain_text((root / url[1:]).read_text("utf-8"), main_content=True) for url in urls],
            count,
            terms,
        )

    ours = measure.seconds(lambda: _ours(_pages(root, urls), topics=count, terms=terms), 2)
    theirs = measure.seconds(peer_from_html, 1)
    return {
        "pages, subjects": f"{len(pages):,}, {count}",
        "terms": terms,
        "NMI, scikit-learn": f"{score(lambda seed: _peer(texts, count, terms, seed)):.3f}",
        "NMI, told k": f"{score(lambda seed: _ours(pages, topics=count, terms=terms, seed=seed)):.3f}",
        "NMI, not told": f"{score(lambda seed: _ours(pages, terms=terms, seed=seed)):.3f}",
        "peer's time": f"{theirs:.1f} s",
        "time": f"{ours:.1f} s, {theirs / ours:.1f}×",
    }


def against_scikit_learn(folder, options):
    for name, root, subjects in _sites(folder, options):
        for terms in ("words", "ngrams"):
            yield {"site": name} | _row(root, subjects, terms)


def _chosen(subjects, count, seed):
    """The pages of some subjects, drawn by chance."""
    names = set(np.random.default_rng([seed, count]).permutation(sorted(set(subjects)))[:count])
    return [at for at, subject in enumerate(subjects) if subject in names]


def untold_against_told(folder, options):
    """On five sites of each size, made of some of a site's subjects or of all, each with a seed of its own."""
    for name, root, subjects in _sites(folder, options):
        pages = _pages(root, list(subjects))
        truth = np.array([subjects[page.url] for page in pages])
        for count in (count for count in (3, 5, 15, 28) if count <= len(set(truth))):
            told, untold, found = [], [], []
            for seed in _UNSEEN_SEEDS:
                rows = _chosen(truth, count, seed)
                some = [pages[row] for row in rows]
                labels = _ours(some, seed=seed)
                told.append(normalized_mutual_info_score(truth[rows], _ours(some, topics=count, seed=seed)))
                untold.append(normalized_mutual_info_score(truth[rows], labels))
                found.append(labels.max() + 1)
            shares = np.divide(untold, told)
            yield {
                "site": name,
                "subjects": count,
                "topics found": ", ".join(map(str, found)),
                "NMI, told": f"{np.mean(told):.3f}",
                "NMI, not told": f"{np.mean(untold):.3f}, {np.mean(untold) / np.mean(told):.0%}",
                "sites at 90% of told": f"{(shares >= 0.9).sum()} of {len(shares)}",
                "worst": f"{shares.min():.0%}",
            }


def _write_articles(site, folder):
    """The sample site, with 400 made-up words on each page. A third of them belong to its section."""
    write_site(site, folder)
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("bdfgklmnprstaeiou"), 7)) for _ in range(20_000)])
    for url, section in zip(site.urls, site.section, strict=True):
        ranks = (10_000 ** random.random(400)).astype(int)
        ranks[random.random(400) < 1 / 3] += 400 * (section + 1)
        text = "".join(
            f"<p>{' '.join(paragraph).capitalize()}.</p>" for paragraph in words[ranks].reshape(20, -1)
        )
        path = folder / (f"{url}index.html" if url.endswith("/") else url).lstrip("/")
        path.write_text(path.read_text("utf-8").replace("</main>", text + "</main>"), "utf-8")


def against_script(folder, _):
    """Whole processes, on 20,000 sessions and 2,000 pages."""
    site, log = make_site(20, 100), folder / "access.log"
    _write_articles(site, folder / "site")
    measure.write_log(log, site, make_visits(site, 20_000, 12))
    arguments = ("mine", log, "--site", folder / "site", "--report", folder / "report.html")
    seconds, peak = min(measure.footfall(*arguments) for _ in range(3))
    for name, sample in (("all sessions", 10**6), ("5,000 sessions", 5000)):
        script = (sys.executable, Path(__file__).with_name("script.py"), log, folder / "site", 12, 20, sample)
        its_seconds, its_peak = min(measure.process(*script) for _ in range(2))
        yield {
            "the script's medoids are from": name,
            "its time": f"{its_seconds:.1f} s",
            "its memory": f"{its_peak:,.0f} MiB",
            "`mine --site`": f"{seconds:.1f} s, {its_seconds / seconds:.1f}×",
            "peak memory": f"{peak:,.0f} MiB, {its_peak / peak:.1f}×",
        }
