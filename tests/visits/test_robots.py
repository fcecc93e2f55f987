"""People against robots in disguise, on small logs with known answers."""

import random
import re
from pathlib import Path

import pytest
from helpers import FIREFOX, address, column, line, rows

import footfall
from footfall import FootfallError

DAY, SITE, SEARCH = 86400, "https://example.org", "https://www.google.com/"
CHROME = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"
AGENTS = [FIREFOX, *map(CHROME.format, (139, 140, 141))]
OTHERS = "from sessions where client not like '240.%'"


def people(count=60, day=0, files=True):
    """Visits in 240.0.0.0/8. Two in three come by a search, half click on, and one in six has a warm cache."""
    draw, lines = random.Random(day), []
    for number in range(count):
        who = {"client": f"240.{draw.randrange(200)}.{day}.{number + 1}", "agent": draw.choice(AGENTS)}
        second, (first, then) = DAY * day + draw.randrange(40000), draw.sample(range(12), 2)
        lines.append(line(f"/p{first}", second, referrer=SEARCH if number % 3 else "-", **who))
        if files and number % 6 != 1:
            lines.append(line("/site.css", second + 1, referrer=f"{SITE}/p{first}", **who))
        if number % 2:
            lines.append(
                line(f"/p{then}", second + draw.randrange(9, 90), referrer=f"{SITE}/p{first}", **who)
            )
    return lines


def stranger(number):
    return f"241.{number * 7 % 250}.{number // 250}.{number % 250 + 1}"


def rotating():
    return [line("/contact", 90 * n, stranger(n % 5), agent=CHROME.format(100 + n % 41)) for n in range(200)]


def swarm(count=400):
    return [line(f"/calendar?d={n}", 7 * n, stranger(n), agent=AGENTS[n % 4]) for n in range(count)]


def form_spam():
    steps = [("GET", 0), ("POST", 4)]
    return [
        line("/contact", 900 * n + later, stranger(n), method=method, referrer=f"{SITE}/contact")
        for n in range(40)
        for method, later in steps
    ]


def referrer_spam():
    return [line("/", 500 * n, stranger(n), referrer="http://best-offers.example.net/") for n in range(60)]


def probes():
    return [line(path, 99 * n, stranger(n)) for n in range(20) for path in ("/.env", "/phpinfo.php")]


def monitor():
    pages = [("/", "-"), ("/site.css", f"{SITE}/")]
    return [line(path, 3600 * hour, stranger(1), referrer=came) for hour in range(12) for path, came in pages]


def never_passing():
    pages = [("/p1", "-"), ("/.within.website/x/cmd/anubis/static/js/main.mjs", f"{SITE}/p1")]
    return [line(path, 700 * n, stranger(n), referrer=came) for n in range(10) for path, came in pages]


@pytest.mark.parametrize(
    "robots", [rotating, swarm, form_spam, referrer_spam, probes, monitor, never_passing]
)
def test_robots_are_caught_and_people_kept(robots, ingest):
    result = ingest(people() + robots())
    assert column(result, f"select avg((robot is not null)::int) {OTHERS}")[0] >= 0.97
    assert column(result, "select count(*) from sessions where robot is null and client like '240.%'") == [60]
    assert rows(
        result,
        """select distinct robot is null, person_probability >= 0.5, robot_reason is null, person_reason is not null
        from sessions order by 1""",
    ) == [(False,) * 4, (True,) * 4]


@pytest.mark.parametrize("files", [True, False])
def test_when_robots_are_99_in_100(files, ingest):
    result = ingest(people(files=files) + swarm(6000))
    assert column(result, f"select avg((robot is not null)::int) {OTHERS}")[0] >= 0.99
    assert (
        column(result, "select count(*) from sessions where robot is null and client like '240.%'")[0] >= 57
    )


def test_without_agents_or_referrers(ingest):
    result = ingest(
        text.split(' "', 2)[0] + ' "' + text.split(' "', 2)[1] + "\n" for text in people() + swarm()
    )
    assert column(result, f"select avg((robot is not null)::int) {OTHERS}")[0] >= 0.97
    assert (
        column(result, "select count(*) from sessions where robot is null and client like '240.%'")[0] >= 57
    )


@pytest.mark.parametrize("pause", [1, 10])
def test_made_up_times_and_no_referrers_condemn_nobody(pause, ingest):
    lengths = [1, 1, 2, 3, 5, 12, 20]
    lines = [
        line(f"/{step}", 50 * n + pause * step, address(n + 1))
        for n in range(700)
        for step in range(lengths[n % 7])
    ]
    assert column(ingest(lines), "select count(robot) from sessions") == [0]


@pytest.mark.parametrize("file", ["/paper.pdf", "/notes.txt"])
def test_people_who_come_straight_for_a_download_are_kept_beside_a_swarm(file, ingest):
    readers = [line(file, 600 * n, f"242.{n}.0.1", agent=AGENTS[n % 4]) for n in range(30)]
    result = ingest(people() + swarm() + readers)
    assert column(result, "select count(*) from sessions where robot is null and client like '242.%'") == [30]


def rendered(second, **who):
    """A view of the home page in a real browser."""
    came = who.pop("referrer")
    return [
        line("/", second, referrer=came, **who),
        line("/site.css", second + 1, referrer=f"{SITE}/", **who),
    ]


def test_a_scanner_that_claims_a_search_every_day_is_caught_within_a_week(ingest):
    who = {"client": stranger(1), "agent": CHROME.format(138), "referrer": SEARCH}
    result = ingest(people() + [text for day in range(9) for text in rendered((DAY + 999) * day, **who)])
    verdicts = column(result, f"select robot {OTHERS} order by started")
    assert verdicts[:3] == [None] * 3
    assert verdicts[6:] == ["disguised"] * 3


@pytest.mark.parametrize(("agents", "robots"), [([CHROME.format(138)], 20), (AGENTS, 0)])
def test_a_referrer_is_spam_if_all_that_it_sends_have_one_browser_and_never_click(agents, robots, ingest):
    sent = [
        rendered(
            999 * n,
            client=f"{n + 1}.7.7.7",
            agent=agents[n % len(agents)],
            referrer="https://seo.example/try",
        )
        for n in range(20)
    ]
    result = ingest(people(240) + [text for view in sent for text in view])
    assert column(result, "select count(robot) from sessions") == [robots]


def test_an_office_with_one_browser_is_kept_where_no_click_can_be_seen(ingest):
    office = {"agent": CHROME.format(138), "referrer": "-"}
    lines = people(240) + [
        text for n in range(20) for text in rendered(999 * n, client=f"9.9.9.{n + 1}", **office)
    ]
    result = ingest([re.sub(r'"https://[^"]*"', '"-"', text) for text in lines])
    assert column(result, f"select count(robot) {OTHERS}") == [0]


def test_an_office_with_one_browser_is_kept_since_some_there_click(ingest):
    office = {"agent": CHROME.format(138), "referrer": "-"}
    lines = [text for n in range(20) for text in rendered(999 * n, client=f"9.9.9.{n + 1}", **office)]
    lines += [
        line("/p1", 999 * n + 30, f"9.9.9.{n + 1}", agent=office["agent"], referrer=f"{SITE}/")
        for n in (3, 11)
    ]
    assert column(ingest(people(240) + lines), "select count(robot) from sessions") == [0]


def test_a_web_view_is_no_ancient_safari(ingest):
    safari = "Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/26.0 Safari/605.1.15"
    app = "Mozilla/5.0 (Linux; Android 15; wv) AppleWebKit/537.36 Version/4.0 Chrome/140.0.0.0 Mobile Safari/537.36"
    lines = [text.replace(FIREFOX, safari) for text in people()]
    result = ingest([*lines, line("/p1", 5, stranger(1), agent=app, referrer=SEARCH)])
    assert column(result, f"select robot {OTHERS}") == [None]


def test_a_browser_that_once_loaded_the_files_need_not_again(ingest):
    first = [line("/p1", 0, stranger(1)), line("/site.css", 1, stranger(1), referrer=f"{SITE}/p1")]
    again = [line("/p1", DAY * 3, stranger(1))]
    later_swarm = [text.replace("10/Mar", "13/Mar").replace("/calendar?d=", "/p1#") for text in swarm()[2:]]
    result = ingest(people() + first + again + later_swarm)
    assert column(result, f"select robot from sessions where client = '{stranger(1)}'") == [None, None]


def test_later_days_and_health_checks_leave_a_days_verdicts(write):
    first_day = "select client, person_probability from sessions where started < '2026-03-11' and robot_class is distinct from 'monitor' order by all"
    before = rows(footfall.ingest(write(people(20) + swarm(6)), store="store"), first_day)
    later = [text.replace("10/Mar", "12/Mar") for text in swarm(3000) + rotating()]
    checks = [line("/", 20 * n, "10.0.0.9", agent="kube-probe/1.30") for n in range(5000)]
    assert (
        rows(footfall.ingest(write(later + people(day=1)), write(checks), store="store"), first_day) == before
    )


@pytest.mark.parametrize(
    ("options", "robots"),
    [
        ({"robot": "192.0.2.0/24"}, ["192.0.2.1", "192.0.2.2", "198.51.100.7"]),
        ({"robot": "192.0.2.0/24", "person": ["192.0.2.2", "agent:CURL/"]}, ["192.0.2.1"]),
        ({"robot": "referrer:*.spam_site.*"}, ["192.0.2.2", "198.51.100.7"]),
    ],
)
def test_the_owner_overrules_the_model(options, robots, ingest):
    lines = [line(client="192.0.2.1", referrer="http://a.spam-site.example/"), line(agent="curl/8.5.0")]
    result = ingest([*lines, line(client="192.0.2.2", referrer="http://a.spam_site.example/")], **options)
    assert column(result, "select client from sessions where robot is not null order by 1") == robots
    assert set(column(result, "select person_probability from sessions where robot is not null")) == {0}


def test_an_office_behind_one_address_can_be_named_either_way(ingest):
    office = [line(second=9 * n, client="10.0.0.1", agent=f"{FIREFOX}.{n}") for n in range(8)]
    assert ingest(office, person="10.0.0.1").accounting["page"] == 8
    assert ingest(office, robot="10.0.0.1").accounting["robot"] == 8
    with pytest.raises(FootfallError, match="agent:PATTERN"):
        ingest(office, robot="Googlebot")


def test_the_report_gives_a_range_and_says_what_the_doubt_is(mine):
    direct = [line("/p1", 50 * n, stranger(n)) for n in range(12)]
    page = Path(mine(people() + direct, report="out.html", robot="192.0.2.1").report).read_text()
    assert "<b>likely " in page
    assert "The typical doubtful one" in page
