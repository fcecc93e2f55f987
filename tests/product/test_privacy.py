"""Nothing private leaves a store by any way out, and what many people share does."""

import re
from pathlib import Path
from random import Random
from string import ascii_letters, ascii_lowercase, digits
from urllib.parse import quote

import pyarrow as pa
import pytest
from helpers import CASES, FIREFOX, column, line, visit_lines

import footfall
from footfall.privacy.names import masked_names

SITE, DAY = "https://example.org", 86400
TABLES = ("profiles", "profile_urls", "topics", "rules", "events")


def outputs(logs, **options):
    """A result, all that is for anyone to read, and all that is for analysts."""
    result = footfall.mine(logs, store="store", report="report.html", **options)
    footfall.export_related(footfall.Recommender("store"), "related")
    report = re.sub(r"[\w+/]{5000,}", "", result.report.read_text(encoding="utf-8"))  # less the chart library
    shared = [report, str(result), result._repr_html_(), Path("related/recommendations.json").read_text()]
    shared += [str(table.to_pylist()) for table in (result.profiles, result.rules)]
    exported = [file.read_text(encoding="utf-8") for file in footfall.export("out", store="store")]
    exported += [str(getattr(result, name).to_pylist()) for name in TABLES]
    return result, "\n".join(shared).lower(), "\n".join(exported).lower()


def chrome(version):
    return (
        f"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/{version}.0.0.0 Safari/537.36"
    )


def visit(targets, second, client, agent, referrer="-"):
    lines = []
    for target in targets:
        status = 404 if "/gone/" in target else 200
        lines.append(line(target, second, client, status, agent, referrer))
        referrer, second = SITE + target, second + 20 + len(lines) % 7 * 9
        lines.append(line("/s.css", second - 19, client, 200, agent, referrer))
    return lines


def strangers(random, count=90):
    """A visit by each, as the arguments of `visit`."""
    for number in range(count):
        pages = [f"/{random.choice(['docs', 'shop'])}/p{random.randrange(5)}" for _ in range(3)]
        yield pages, random.randrange(12 * DAY), f"240.{number}.7.9", chrome(120 + number % 12)


# One person's address and browser on each day.
PEOPLE = {
    "steady": lambda day: ("241.1.1.1", FIREFOX),
    "ipv6": lambda day: (f"2001:db8:1:1::{day + 1:x}", chrome(120 + day)),
    "dhcp": lambda day: (f"241.1.2.{day + 1}", chrome(125)),
    "travelling": lambda day: (f"242.{day}.1.1", chrome(99)),
    "browsers": lambda day: ("241.1.3.1", chrome(120 + day)),
}


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_secret_appears_in_any_output(seed, write):
    random, secrets, personal = Random(seed), [], []

    def plant(kept, text):
        kept.append(text.lower())
        return text

    def word(kept=secrets):
        return plant(kept, "".join(random.choices(ascii_lowercase, k=9)))

    def token():
        return plant(secrets, f"{random.getrandbits(96):024x}" if random.random() < 0.5 else mixed())

    def mixed():
        return "".join(random.choice(digits if at % 5 == 4 else ascii_letters) for at in range(24))

    def contact():
        return random.choice(
            [
                lambda: f"{word()}@example.com",
                lambda: plant(secrets, f"203.0.113.{random.randrange(100, 255)}"),
                lambda: (
                    "2001:db8:" + plant(secrets, f"{random.getrandbits(16):x}::{random.getrandbits(16):x}")
                ),
            ]
        )()

    lines = [entry for arguments in strangers(random) for entry in visit(*arguments)]
    # What is secret however many people have it.
    common = [f"/to/{contact()}", f"/reset/{token()}", f"/docs/p1?access_token={word()}&c={quote(contact())}"]
    common += [f"/docs/p2?utm_campaign={contact()}", f"/gone/{contact()}", "/docs/p3"]
    for number, (_, *who) in enumerate(strangers(random, 24)):
        inside = [f"http://{secrets[0]}x/a", f"https://{secrets[0]}.corp.internal/a", f"file:///{secrets[0]}"]
        lines += visit(random.sample(common, 5), *who, referrer=inside[number % 3])
    # What is private since one person alone has it.
    for person in PEOPLE.values():
        own = [f"/{word(personal)}/{word(personal)}", f"/docs/{word(personal)}", f"/gone/{word(personal)}"]
        own += [
            f"/share/{word()}",
            f"/d/{token()}",
            f"/search/{word()}",
            f"/users/{word()}",
            f"/find?{word()}",
        ]
        own += [f"/docs/p0?{random.choice(['t', 'name', 'q'])}={word()}", f"/docs/p4;jsessionid={word()}"]
        landing = f"/docs/p1?utm_campaign={word(personal)}&utm_source={word(personal)}"
        referrer = f"https://me:{word()}@{word(personal)}.example/{word(personal)}?x={word()}#{word()}"
        for day in range(12):
            targets = [landing, *random.sample(own, 8)]
            lines += visit(targets, day * DAY + random.randrange(DAY // 2), *person(day), referrer)
    lines += [line("/docs/p1", 5, "243.1.1.1", agent=f"Somebot/1.0 ({contact()}; {contact()})")]
    lines += [f"243.1.1.2 - {word()} [{word()}\n"]

    _, shared, exported = outputs(write(lines))
    assert [text for text in secrets + personal if text in shared] == []
    assert [text for text in secrets if text in exported] == []
    assert not re.search(r"24[0-3]\.\d+\.\d+\.\d+|2001:db8:1:1", shared + exported)
    assert all(f"/shop/p{number}" in shared for number in range(5))
    assert personal[0] in exported


def test_people_who_share_something_count_apart(ingest):
    random = Random(0)
    groups = {
        "/class": [(9, f"241.1.1.{n}", FIREFOX) for n in (1, 2, 3)],  # one kind of browser, at one time
        "/campus": [(n * DAY, f"241.1.2.{n}", chrome(120 + n)) for n in (1, 2, 3)],
        "/street": [(n * DAY, f"2001:db8:1:{n}::1", chrome(120 + n)) for n in (1, 2, 3)],
        "/hosts": [(n * DAY, f"pc{n}.example.edu", chrome(120 + n)) for n in (1, 2, 3)],
    }
    lines = [entry for arguments in strangers(random) for entry in visit(*arguments)]
    lines += [entry for page, group in groups.items() for who in group for entry in visit([page, "/"], *who)]
    assert column(ingest(lines), "select url from urls where url <> safe_url") == []


def test_the_case_of_many_leaks():
    _, shared, exported = outputs(CASES / "leaks.log.gz")
    private = r"(xx[a-ik-l]|yy[b-i]|zz[a-z])[\w.]{2}|192\.0\.2\.25[2-4]|db8:[a-d]"
    assert re.findall(f"{private}|yya", shared) == re.findall(private, exported) == []


def test_the_case_of_one_person_with_many_addresses():
    result, shared, _ = outputs(CASES / "one-person-ipv6.log.gz")
    assert not re.search("patients|/share|7f3k9|symptoms", shared)
    assert set(column(result, "select safe_url from urls where url like '/search/%'")) == {"/search/…"}


@pytest.mark.parametrize(
    "name",
    [
        "/docs/4.2.1.0/a",
        "/tool-10.2.0.1.zip",
        "/npm/pkg@3.6.0",
        "/Add::Face",
        "/at/2026:03:10",
        "/s/k3x9q2ab",
    ],
)
def test_a_shared_name_that_only_resembles_a_secret_stays(name):
    assert masked_names(pa.array([name]), 3).to_pylist() == [None]


def test_very_long_text_makes_no_output_large(write):
    deep = "/a" * 4000
    lines = [
        entry
        for number, (pages, second, client, agent) in enumerate(strangers(Random(0), 60))
        for entry in visit(
            [f"/x{number % 5}{deep}", f"{pages[0]}?{'k=v&' * 2000}{number}", f"/gone{deep}", pages[1]],
            *(second, client, f"{agent} {'x' * 8000}", f"https://other.example{deep}"),
        )
    ]
    result, shared, exported = outputs([write(lines), CASES / "deep-paths.log.gz"])
    assert result.accounting["page"] > 500
    assert len(shared) < 600_000
    assert max(map(len, re.split("[,\n]", exported))) < 1100


def test_a_page_that_one_person_saw_is_not_quoted_in_a_topic(write):
    subjects, draw = (
        {"garden": "compost seeds roses mulch", "cycle": "gravel saddle brakes pedals"},
        Random(0),
    )
    pages = {
        f"/{name}/{n}.html": " ".join(draw.choices(words.split(), k=20)).capitalize() + "."
        for name, words in subjects.items()
        for n in range(6)
    }
    secret = "Zzquill wants compost, seeds, roses and mulch, more compost, seeds, roses and mulch."
    for url, text in (pages | {"/garden/letter.html": secret}).items():
        write(f"<title>{text[:12]}</title><p>{text}", f"site{url}")
    lines = visit_lines([[url] for url in pages] * 5 + [["/garden/letter.html"]])
    result = footfall.mine(write(lines), site="site", topics=2, report="report.html")
    assert column(result, "select count(*) from url_topics") == [13]
    assert "zzquill" not in (str(result.topics.to_pylist()) + Path("report.html").read_text()).lower()
