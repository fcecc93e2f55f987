import numpy as np
import pytest
from helpers import column, rows, visit_lines

from footfall import session_dissimilarity
from footfall.profiles.medoids.published import merge_at_largest_gap

COURSES = [["/courses/201/hw", "/courses/201/notes"]] * 4 + [["/courses/201/hw", "/courses/201/exam"]] * 4
GAMES = [["/games/cube/play"]] * 3 + [["/games/cube/play", "/games/cube/help"]] * 3
VISITS = [*COURSES, *GAMES, ["/staff/a/cv"], ["/staff/a/cv"]]


def test_merging_stops_at_the_largest_gap():
    places = np.array([0, 0.1, 5, 5.2, 11])
    assert merge_at_largest_gap(abs(places - places[:, None]), np.array([1, 9, 9, 1, 1])).tolist() == [
        1,
        2,
        4,
    ]
    assert merge_at_largest_gap(1 - np.eye(4), np.ones(4)).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "fctmdd"},
        {"method": "fcmdd", "medoid_update": "linear"},
        *(
            {"method": "fcmdd", "membership": name}
            for name in ("fuzzy", "softmax", "possibilistic", "exponential")
        ),
    ],
    ids=str,
)
def test_the_papers_views_and_tables(options, mine):
    result = mine(visit_lines(VISITS), **options)
    assert rows(result, "from profile_sizes order by 1") == [(1, 8), (2, 6)]  # two sessions make no profile
    assert rows(result, "select url, sessions from profile_url_counts where profile_id = 2 order by 1") == [
        ("/games/cube/help", 3),
        ("/games/cube/play", 6),
    ]
    assert rows(result, "select url, degree from profile_urls where profile_id = 1 order by 1") == [
        ("/courses/201/exam", 0.5),
        ("/courses/201/hw", 1),
        ("/courses/201/notes", 0.5),
    ]
    assert rows(result, "select section, degree from profile_sections where profile_id = 1") == [
        ("/courses/201/*", 2)
    ]
    assert column(result, "select count(*) from sessions where profile_id is null") == [2]
    assert column(
        result,
        "select s.profile_id from profiles p join sessions s on session_id = medoid_session_id order by p.profile_id",
    ) == [1, 2]
    assert result.assign([["/games/cube/new"], ["/nowhere"], []]).labels == [2, None, None]


def test_distances_within_and_between_profiles(mine):
    groups = [[["/a/x/1", "/b"]] * 3 + [["/a/x/2", "/b"]] * 2, [["/c/1", "/a/y/1"]] * 4]
    matrix = session_dissimilarity(groups[0] + groups[1])
    result = mine(visit_lines(groups[0] + groups[1]), method="fcmdd", profiles=2)
    expected = [matrix[:5, :5].sum() / 20, matrix[:5, 5:].mean(), matrix[:5, 5:].mean(), 0]
    assert column(
        result, "select distance from profile_distances order by profile_id, other_id"
    ) == pytest.approx(expected, abs=1e-6)


def test_a_cluster_with_no_strong_page_is_no_profile(mine):
    scattered = [[f"/wiki/{n}"] for n in range(40)]
    assert mine(visit_lines(scattered + GAMES), method="fcmdd").profiles["sessions"].to_pylist() == [6]


@pytest.mark.parametrize("method", ["auto", "fcmdd", "fctmdd"])
@pytest.mark.parametrize(
    ("visits", "sizes"),
    [
        ([], []),
        ([["/a", "/b"]], []),
        ([["/a", "/b"]] * 9, [9]),
        ([["/a"]] * 9, [9]),
        ([["/", "/a"]] * 50, [50]),
    ],
    ids=["empty", "one session", "identical", "identical single pages", "identical by way of home"],
)
def test_the_smallest_inputs(method, visits, sizes, mine):
    result = mine(visit_lines(visits), method=method, report="report.html")
    if method == "auto" and visits and len(visits[0]) > 1:
        sizes = []  # shuffling the pages would give the same visits
    assert result.profiles["sessions"].to_pylist() == sizes
    assert ("Found no profiles" in str(result)) == (not sizes)
