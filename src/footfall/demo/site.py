"""Generate the site of a made-up college: its pages, their addresses and their links."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from footfall.columns import Ints

HOME = 0
MENU = -1  # in position of a link: the menu, which leads to any section
SHAPES = ("tree", "prefixed", "flat", "query")
ASSETS = ("/static/site.css", "/static/site.js", "/static/logo.svg")
_LINKS = 12  # on each page
_SUBJECTS = {
    "admissions": "applying interviews deadlines offers transfers requirements",
    "library": "loans catalogue journals archives renewals reading-rooms",
    "courses": "timetables modules exams lectures coursework grades",
    "research": "grants laboratories publications ethics fellowships partners",
    "jobs": "vacancies salaries pensions benefits contracts training",
    "housing": "halls rents repairs tenancy meals laundry",
    "it-help": "wifi printing software backups laptops accounts",
    "sport": "swimming rowing gym fixtures coaching athletics",
    "alumni": "reunions donations mentoring magazine networks awards",
    "news": "announcements features podcasts opinion photos briefings",
    "health": "doctors counselling vaccines dentists wellbeing pharmacy",
    "about": "history governance maps strategy reports contacts",
    "fees": "tuition scholarships bursaries refunds instalments budgeting",
    "museum": "exhibitions fossils collections tours curators tickets",
    "careers": "internships employers fairs applications placements advice",
    "music": "choirs concerts orchestra rehearsals instruments recordings",
    "travel": "buses cycling parking trains permits shuttles",
    "gardens": "glasshouses trees seeds volunteers ponds orchards",
    "press": "books authors proofs rights reviews series",
    "abroad": "exchanges visas languages insurance destinations credits",
    "dining": "menus cafes allergies catering bakery bookings",
    "theatre": "auditions plays costumes lighting seats matinees",
    "safety": "alarms patrols drills lockers lost-property first-aid",
    "shop": "clothing gifts stationery delivery returns vouchers",
}
_STYLE = """body { font: 1rem/1.55 system-ui, sans-serif; color: #1d2733; max-width: 58rem; margin: 0 auto; padding: 0 1rem 2rem }
a { color: #17548f } h1 { font-family: Georgia, serif; margin: 0 } h2 { font-size: 1.1rem; margin: 1rem 0 .5rem }
header { border-bottom: 1px solid #d5dde6; margin-bottom: 1.5rem; padding: 1rem 0 }
header > a { display: flex; align-items: center; gap: .6rem; font: bold 1.3rem Georgia, serif }
header a { text-decoration: none } header nav { display: flex; flex-wrap: wrap; gap: .2rem 1rem; margin-top: .6rem }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)); gap: 1rem 2rem }
li { padding: .15rem 0 } small { color: #55616e; display: block } .footfall-pages { list-style: none; padding: 0 }
[data-footfall] { display: block; height: 20rem; overflow: auto; background: #eef4fb; border-radius: .5rem; padding: 0 1.2rem }
[data-footfall][hidden] { visibility: hidden }
"""  # noqa: E501
_LOGO = (  # an open book on a shield
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 40 40">'
    '<path d="M4 2h32v19c0 9-8 15-16 18C12 36 4 30 4 21z" fill="#17548f"/>'
    '<path d="M10 11q5-1 9 2v13q-4-3-9-2zM30 11q-5-1-9 2v13q4-3 9-2z" fill="#fff"/></svg>'
)
_WELCOME = (
    "This is a made-up college, and its home page adapts to you. Open a few pages of one section, "
    "then click the logo: the suggestions and the order of the sections will have changed."
)
_FOR_YOU = '<aside data-footfall="5" hidden><h2>For you</h2></aside>'
_KINDS = ("overview", "guide", "questions", "checklist", "dates", "policy", "changes", "examples")


@dataclass(frozen=True)
class DemoSite:
    """A generated site's pages and links. Page 0 is home, and each section follows, its front page first."""

    urls: list[str]
    titles: list[str]
    section: Ints  # -1 for the home page
    topic: Ints  # the part of its section, numbered across the site; -1 for front pages
    fronts: Ints  # each section's front page
    links: Ints  # pages × links


def make_site(
    sections: int = 12, pages_each: int = 25, shape: str = "tree", local_links: int = 6, seed: int = 0
) -> DemoSite:
    """Generate a site with URLs of one of SHAPES. `local_links` of each page's links stay in its section."""
    random = np.random.default_rng(seed)
    names = list(_SUBJECTS)
    paths, titles, topic = ["/"], ["Example College"], [-1]
    for number in range(sections):
        name = names[number % len(names)]
        topics = _SUBJECTS[name].split()
        if number >= len(names):
            name += str(number // len(names) + 1)
        paths, titles, topic = [*paths, f"/{name}/"], [*titles, name], [*topic, -1]
        for position in range(pages_each - 1):
            turn, word = position // len(topics), topics[position % len(topics)]
            kind = _KINDS[turn % len(_KINDS)]
            if turn >= len(_KINDS):
                kind += f"-{turn // len(_KINDS) + 1}"
            paths.append(f"/{name}/{word}/{kind}.html")
            titles.append(f"{name} {word} {kind}")
            topic.append(number * len(topics) + position % len(topics))

    section = np.repeat(np.arange(-1, sections), [1] + [pages_each] * sections)
    fronts = 1 + pages_each * np.arange(sections)
    links = np.full((len(paths), _LINKS), MENU)
    # The first pages of a section are linked far more often than the last.
    depth = (pages_each * random.random((len(paths), local_links)) ** 2).astype(int)
    links[:, :local_links] = fronts[section][:, None] + depth
    links[:, local_links : local_links + 2] = random.integers(1, len(paths), (len(paths), 2))
    links[:, -1], links[HOME] = HOME, MENU

    numbers = random.permutation(len(paths)) + 1
    urls = {
        "tree": paths,
        "prefixed": ["/en/docs" + path for path in paths],
        "flat": ["/", *("/wiki/" + title.capitalize().replace(" ", "_") for title in titles[1:])],
        "query": ["/", *(f"/index.php?id={number}" for number in numbers[1:])],
    }[shape]
    return DemoSite(
        urls,
        [title.replace("-", " ").capitalize().replace("It help", "IT help") for title in titles],
        section,
        np.array(topic),
        fronts,
        links,
    )


def _prose(site: DemoSite, page: int) -> str:
    """A page's text. It names all of its section's subjects, so that each section makes a topic."""
    words = list(_SUBJECTS.values())[site.section[page] % len(_SUBJECTS)].split()
    words, team = [word.replace("-", " ") for word in words], site.titles[site.fronts[site.section[page]]]
    opening = f"Welcome to {team} at the college."
    if site.topic[page] >= 0:
        opening = f"This page is your introduction to {words[site.topic[page] % len(words)]}."
    return (
        f"{opening} The {team} team deals with {', '.join(words[:-1])} and {words[-1]}. "
        "If you cannot find what you are looking for, come and see us on any weekday."
    )


def write_site(site: DemoSite, folder: Path) -> None:
    """Write a site of the shape `tree` as static files."""

    def anchors(pages: Ints, form: str = "<li>{}</li>") -> str:
        return "".join(
            form.format(f'<a href="{site.urls[page]}">{escape(site.titles[page])}</a>')
            for page in np.unique(pages)
        )

    files = {ASSETS[0]: _STYLE, ASSETS[1]: "", ASSETS[2]: _LOGO, "/robots.txt": "User-agent: *\nAllow: /\n"}
    header = (
        f'<header><a href="/"><img src="{ASSETS[2]}" alt="" width="40" height="40">{site.titles[HOME]}</a>'
        f"<nav>{anchors(site.fronts, '{} ')}</nav></header>"
    )
    index = f"<nav><h2>Sections</h2><ol data-footfall-order>{anchors(site.fronts)}</ol></nav>"
    for page, (url, title) in enumerate(zip(site.urls, site.titles, strict=True)):
        text, links = _WELCOME, index
        if page != HOME:
            linked = anchors(site.links[page][site.links[page] > HOME])
            text, links = _prose(site, page), f"<aside><h2>See also</h2><ul>{linked}</ul></aside>"
        files[f"{url}index.html" if url.endswith("/") else url] = (
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<link rel="stylesheet" href="{ASSETS[0]}"><link rel="icon" href="{ASSETS[2]}">'
            f'<script src="{ASSETS[1]}"></script><script src="/footfall/footfall.js" async></script>'
            f"{header}<main><h1>{escape(title)}</h1><p>{text}</p></main>"
            f'<div class="columns">{links}{_FOR_YOU}</div></html>\n'
        )
    for url, text in files.items():
        path = folder / urlsplit(url).path.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
