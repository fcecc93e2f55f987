"""The count of topics, their subtopics and their names, on made-up pages."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import rows, visit_lines
from sklearn.metrics import adjusted_rand_score

from footfall.job import Job
from footfall.settings import Settings
from footfall.topics.model import find_topics
from footfall.topics.pages.corpus import Page

WORDS = np.array(["".join(word) for word in np.random.default_rng(0).choice(list("bcfgkmpvwxz"), (6000, 8))])


def pages_of(subjects, seed=0, parts=None):
    """Pages of any length, with Zipf's law in the common words and in each subject's. -1 is no subject."""
    random, pages = np.random.default_rng(seed), []
    for number, subject in enumerate(subjects):
        length = int(random.lognormal(5, 0.4))
        ranks, own, kind = (
            (2000 ** random.random(length)).astype(int),
            (100 ** random.random(length)).astype(int),
            random.random(length),
        )
        if subject >= 0:
            ranks = np.where(kind < 0.3, 2000 + 100 * subject + own, ranks)
        if parts is not None:
            ranks = np.where(kind > 0.93, 5000 + 100 * parts[number] + own, ranks)
        pages.append(Page(f"/{number}", "read", "", " ".join(WORDS[ranks]) + "."))
    return pages


@pytest.mark.parametrize(("count", "is_even"), [(2, True), (3, False), (5, False), (15, False), (28, True)])
def test_separate_subjects_are_counted_and_not_divided(count, is_even):
    subjects = np.repeat(range(count), [12 if is_even else 8 + 200 // (n + 1) ** 2 for n in range(count)])
    found = find_topics(pages_of(subjects), Job())
    assert adjusted_rand_score(subjects, found.topic_of[found.labels]) == 1
    assert found.subtopics == found.topics


@pytest.mark.parametrize("count", [20, 100, 600])
def test_pages_with_no_subjects_have_no_topics(count):
    assert [find_topics(pages_of([-1] * count, seed), Job()) for seed in range(3)] == [None] * 3


def test_subtopics_lie_beneath_topics_and_are_reported(write, mine):
    parts = np.arange(180) % 6
    pages = pages_of(parts // 2, parts=parts)
    for page in pages:
        write(page.text, f"site{page.url}.html")
    result = mine(visit_lines([page.url] for page in pages), site="site", report="report.html")
    topics, subtopics, parents = zip(
        *rows(
            result,
            """select url_topics.topic_id, subtopic_id, subtopics.topic_id
            from urls join url_topics using (url_id) join url_subtopics using (url_id) join subtopics using (subtopic_id)
            order by url[2:]::int""",
        ),
        strict=True,
    )
    assert adjusted_rand_score(parts // 2, topics) == 1
    assert adjusted_rand_score(parts, subtopics) > 0.85
    assert topics == parents
    report = result.report.read_text(encoding="utf-8")
    assert all(name in report for (name,) in rows(result, "select name from subtopics"))


def test_names_are_phrases_of_titles_and_not_code_or_repeated_headings():
    subjects = np.arange(60) % 2
    titles = ["Chapter {}. Solar Panels on {}", "Chapter {}. The Bank of England and {}"]
    sentences = ["We fit solar panels to any {1}.", "Ask the Bank of England about {1}."]
    code = ["openssl rsa = snack();\n", "usb = choose(body);\n"]
    pages = [
        replace(
            page,
            title=titles[subject].format(n, WORDS[n]),
            headings=["Synopsis", "Examples"][subject],
            text=f"{sentences[subject].format(n, WORDS[n])}\n{code[subject] * 9}{page.text}",
        )
        for n, (page, subject) in enumerate(zip(pages_of([-1] * 60), subjects, strict=True))
    ]
    topics = sorted(find_topics(pages, Job()).topics, key=lambda topic: topic.name)
    assert [topic.name.lower() for topic in topics] == ["bank of england", "solar panels"]
    assert not [topic for topic in topics if "=" in topic.summary]


def test_pages_that_share_all_their_ngrams_have_no_topics():
    pages = [Page(f"/{n}", "read", "", "cats dogs" + " cats" * n + ["", " cat"][n % 2]) for n in range(8)]
    assert find_topics(pages, Job(Settings.read({"terms": "ngrams"}))) is None
