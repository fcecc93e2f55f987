import random

import pytest
from helpers import column, rows, visit_lines
from sklearn.metrics import adjusted_rand_score

from benchmarks import synthetic
from benchmarks.planted import profiles_of
from footfall.profiles.describe.words import listed, phrase

SUBJECTS = {
    "baking": ["sourdough", "starter", "crust", "flour", "oven", "proofing", "rye", "crumb"],
    "cycling": ["gravel", "tyres", "saddle", "chain", "brakes", "climb", "frame", "pedals"],
    "gardens": ["compost", "tomato", "seeds", "pruning", "mulch", "roses", "beds", "slugs"],
}
GENERAL = ["easy", "mistakes", "review", "beginners", "winter", "cheap"]


def blog(address, count=1500):
    """Nine visits in ten read one post. The others go on to a second of its subject."""
    draw = random.Random(0)
    posts = [
        [
            address.format(
                subject=subject,
                n=100 * s + n,
                month=n % 12 + 1,
                slug="-".join([*draw.sample(words, 2), draw.choice(GENERAL)]),
            )
            for n in range(40)
        ]
        for s, (subject, words) in enumerate(SUBJECTS.items())
    ]
    truth = [draw.randrange(3) for _ in range(count)]
    return [draw.sample(posts[subject], 1 + (draw.random() < 0.1)) for subject in truth], truth, posts


@pytest.mark.parametrize(
    "address", ["/blog/{subject}/{n}", "/2024/{month:02}/{slug}", "/posts/{slug}-{n}.html"]
)
@pytest.mark.parametrize("longer", [True, False])
def test_a_blogs_visits_are_grouped_by_folder_or_by_the_words_in_the_url(address, longer):
    visits, truth, _ = blog(address)
    labels = profiles_of(visits if longer else [visit[:1] for visit in visits])
    assert labels.max() + 1 == 3
    assert adjusted_rand_score(truth, labels) >= 0.9


def test_no_subject_spans_two_sites():
    visits, _, _ = blog("/2024/{month:02}/{slug}")
    labels = profiles_of([[f"{'ab'[n % 2]}.example{visit[0]}"] for n, visit in enumerate(visits)])
    assert len({*labels[::2]}) == len({*labels[1::2]}) == 3
    assert {*labels[::2]}.isdisjoint(labels[1::2])


def test_a_blog_with_its_pages_shuffled_has_no_profile():
    visits, _, _ = blog("/blog/{subject}/{n}")
    assert (profiles_of(synthetic.shuffled_visits(visits, 1500, seed=0)) == -1).all()


def test_folders_whose_visits_end_at_once_by_chance_are_no_subjects():
    draw = random.Random(0)
    for _ in range(3):
        visits = [
            [f"/f{draw.randrange(40)}/{draw.randrange(9)}" for _ in range(draw.choice([1, 1, 2, 4]))]
            for _ in range(400)
        ]
        assert (profiles_of(visits) == -1).all()


def test_numbered_posts_are_grouped_by_the_tag_pages_that_lead_to_them(mine):
    visits, truth, posts = blog("/?p={n}")
    tagged = [[f"/tag/{subject}", post] for subject, own in zip(SUBJECTS, posts, strict=True) for post in own]
    labels = profiles_of([visit[:1] for visit in visits] + tagged)
    assert adjusted_rand_score(truth, labels[: len(truth)]) >= 0.9


def test_with_the_site_they_are_grouped_and_named_by_topic(mine, write):
    visits, truth, posts = blog("/node/{n}", 600)
    draw = random.Random(0)
    for words, own in zip(SUBJECTS.values(), posts, strict=True):
        for post in own:
            write(
                f"<title>{' '.join(draw.sample(words, 2))}</title><p>{' '.join(draw.choices(words, k=60))}.",
                f"site{post}.html",
            )
    result = mine(visit_lines(visit[:1] for visit in visits), site="site", topics=3)
    labels = column(result, "select coalesce(profile_id, 0) from sessions order by session_id")
    assert adjusted_rand_score(truth, labels) == 1
    assert set(column(result, "select name from profiles")) == set(column(result, "select name from topics"))


def test_one_page_is_a_profile_only_with_a_twentieth_of_the_visits(mine):
    visits = (
        [[f"/2020/01/{n}"] for n in range(400)] + [["/2020/02/fix-wifi"]] * 30 + [["/2020/03/toner"]] * 15
    )
    assert rows(mine(visit_lines(visits)), "select name, stability from profiles") == [("Fix wifi", None)]


@pytest.mark.parametrize(
    ("step", "name"),
    [
        ("contact-1", "Contact"),
        ("cv.html", "CV"),
        ("U.S._state", "U.S. state"),
        ("it-help", "IT help"),
        ("how-to-apply", "How to apply"),
        ("report2020.pdf", "Report 2020 (PDF)"),
        ("OpeningHours.aspx", "Opening Hours"),
    ],
)
def test_a_path_is_written_as_a_person_would(step, name):
    assert phrase(step) == name


def test_a_name_does_not_repeat_itself():
    assert listed(["Rooms", "Rooms upstairs", "Prices", "Map"]) == "Rooms, Prices and Map"
