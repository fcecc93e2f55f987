"""Visits with no structure, and with planted profiles. Nothing here is shared with the demo's generator.

A visit is a list of URL paths. All visits have from one to six page views.
"""

from datetime import UTC, datetime, timedelta

import numpy as np

NULL_KINDS = ("uniform", "zipf", "random links", "local links")
_LONGEST = 6
_LINKS = 8  # on each page
_SECTION = 50  # pages
_AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def site_urls(pages, is_flat=False):
    return np.array([f"/p{n}" if is_flat else f"/s{n // _SECTION}/p{n}" for n in range(pages)])


def _noise(kind, count, pages, random):
    """Visits × steps, as page numbers. The next page depends at most on the present one."""
    shape = count, _LONGEST
    if kind == "uniform":
        return random.integers(pages, size=shape)
    if kind == "zipf":
        popularity = random.permutation(1 / np.arange(1, pages + 1))
        return random.choice(pages, shape, p=popularity / popularity.sum())
    links = random.integers(pages, size=(pages, _LINKS))
    if kind == "local links":  # three in four stay within the section
        first = np.arange(pages)[:, None] // _SECTION * _SECTION
        links[:, 2:] = np.minimum(first + links[:, 2:] % _SECTION, pages - 1)
    steps = [random.integers(pages, size=count)]
    while len(steps) < _LONGEST:
        steps.append(links[steps[-1], random.integers(_LINKS, size=count)])
    return np.column_stack(steps)


def _cut(urls, steps, lengths):
    return [pages[:length] for pages, length in zip(urls[steps].tolist(), lengths, strict=True)]


def null_visits(kind, count, seed):
    """Visits of one of NULL_KINDS. The seed also decides the site's size, and whether it has folders."""
    random = np.random.default_rng(seed)
    urls = site_urls(random.choice([200, 600, 2200]), random.random() < 0.5)
    return _cut(urls, _noise(kind, count, len(urls), random), random.integers(1, _LONGEST + 1, count))


def shuffled_visits(visits, count, seed):
    """At most `count` of these visits, with their pages shuffled among them."""
    random = np.random.default_rng(seed)
    drawn = [visits[n] for n in random.permutation(len(visits))[:count]]
    pages = iter(random.permutation([page for visit in drawn for page in visit]).tolist())
    return [[next(pages) for _ in visit] for visit in drawn]


def planted_visits(kind, count, profiles, noise, seed, single=0.0):
    """Visits, and the profile of each, or -1 for the share `noise` that is of one of NULL_KINDS.

    A profile draws on pages of its own. The seed also decides the site, whether those pages are a folder,
    whether some are more popular, and how often a visit strays. The share `single` have one page.
    """
    random = np.random.default_rng(seed)
    pages, own = max(random.choice([600, 2200]), 2 * _SECTION * profiles), random.choice([12, 30])
    urls, is_folder, skew = site_urls(pages, random.random() < 0.3), *(random.random(2) < 0.5)
    pools = (np.arange(pages) if is_folder else random.permutation(pages))[: _SECTION * profiles]
    sizes, popularity = 1 / np.arange(3, profiles + 3), np.arange(1.0, own + 1) ** -float(skew)
    truth = random.choice(profiles, count, p=sizes / sizes.sum())
    ranks = random.choice(own, (count, _LONGEST), p=popularity / popularity.sum())
    steps = pools[truth[:, None] * _SECTION + ranks]
    strays = random.random(steps.shape) < random.choice([0, 0.1, 0.2])
    strays[:, 0] = False  # or nothing would show the profile of a visit to one page
    steps[strays] = random.integers(pages, size=strays.sum())
    is_noise = random.random(count) < noise
    steps[is_noise], truth[is_noise] = _noise(kind, is_noise.sum(), pages, random), -1
    lengths = np.where(random.random(count) < single, 1, random.integers(2, _LONGEST + 1, count))
    return _cut(urls, steps, lengths), truth


def log_lines(visits):
    """The visits in the combined format, over a week, each from its own address."""
    start = datetime(2026, 3, 2, tzinfo=UTC)
    for number, pages in enumerate(visits):
        client = f"{11 + number % 100}.{number // 100 % 250}.{number // 25_000}.7"
        second, referrer = 7 * 86400 * number // len(visits), "-"
        for step, page in enumerate(pages):
            second += 20 + (number + step * step * 7) % 70
            time = f"{start + timedelta(seconds=second):%d/%b/%Y:%H:%M:%S} +0000"
            yield f'{client} - - [{time}] "GET {page} HTTP/1.1" 200 5000 "{referrer}" "{_AGENT}"\n'
            referrer = f"https://example.org{page}"
