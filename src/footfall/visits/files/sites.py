"""Decide which site each series of logs is of, where its lines name none.

The surest evidence that a series has decides: its referrers, then its name, then the pages that it serves.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from footfall.store.manifest import Series
from footfall.visits.files.series import are_concurrent, is_host, labels_of
from footfall.visits.files.survey import LEAST_PAGES, LOGGED

_ALIAS = 0.1  # two names are of one site if each has this share of the other's votes in the other's logs
_SECOND_SITE = 0.1  # of the main site's votes; in a file that is named for a site, fewer are chance
_SAME_PAGES = 0.75  # of a series' pages; different sites have an /about or a /contact in common too
_NO_LABEL = "unnamed"


def name_sites(surveys: Iterable[Mapping[str, Series]]) -> dict[str, list[str]]:
    """The sites of each series that shows any, the main one first. It is empty if all is of one site."""
    evidence = _summed(surveys)
    labels = labels_of([name for name in evidence if not name.startswith(LOGGED)])
    site = _by_referrers(evidence)
    of_label = {labels[name]: site[name] for name in site if name in labels}
    for name, label in labels.items():
        if name not in site and (label in of_label or is_host(label)):
            site[name] = of_label.get(label, label)
    site |= _by_pages(evidence, labels, site)
    if len(known := set(site.values())) < 2:
        return {}

    def sites_in(name: str) -> list[str]:
        votes = evidence[name].referrers
        least = _SECOND_SITE * max(votes.values(), default=0) if labels[name] else 0
        others = (host for host in sorted(votes) if host != site[name] and votes[host] >= least)
        return [site[name], *(host for host in others if host in known and not is_host(labels[name]))]

    return {name: sites_in(name) for name in labels if name in site}


def _summed(surveys: Iterable[Mapping[str, Series]]) -> dict[str, Series]:
    parts = defaultdict(list)
    for survey in surveys:
        for name, series in survey.items():
            parts[name].append(series)
    return {
        name: Series(
            earliest=some[0].earliest,
            latest=some[-1].latest,
            referrers=sum((Counter(part.referrers) for part in some), Counter()),
            popular_pages=sum(part.popular_pages for part in some),
            compared_pages=sum(part.compared_pages for part in some),
            shared_pages=sum((Counter(part.shared_pages) for part in some), Counter()),
        )
        for name, some in sorted(parts.items())
    }


def _most(counts: Mapping[str, int]) -> str:
    return max(sorted(counts), key=counts.__getitem__)


def _by_referrers(evidence: Mapping[str, Series]) -> dict[str, str]:
    """The site of each logged source, and of each series that has referrers of its own."""
    logged = {name: name.removeprefix(LOGGED) for name in evidence if name.startswith(LOGGED)}
    top = {name: _most(series.referrers) for name, series in evidence.items() if series.referrers}
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for name, host in top.items():
        votes[host].update(evidence[name].referrers)

    def has(host: str, other: str) -> bool:
        return votes[host][other] >= _ALIAS * votes[host][host]

    # Two servers of a site with two names may differ in which is ahead.
    main: dict[str, str] = {}
    for host in sorted(votes, key=lambda host: (-votes[host][host], host)):
        main[host] = next((main[other] for other in main if has(host, other) and has(other, host)), host)
    # A server may log a name of its own for the site, and not the one that browsers use.
    as_logged = {main[top[name]]: site for name, site in logged.items() if name in top}
    as_logged |= {site: site for site in logged.values()}
    return {name: as_logged.get(main[host], main[host]) for name, host in top.items()} | logged


def _by_pages(
    evidence: Mapping[str, Series], labels: Mapping[str, str], site: Mapping[str, str]
) -> dict[str, str]:
    """The sites of the series that have none yet. Those with one label or the same pages go together.

    Such a group is a site by itself if it has popular pages, and runs side by side with another site.
    """
    with_label = {label: name for name, label in labels.items()}
    links = [(name, with_label[label]) for name, label in labels.items()] + [
        (name, _most(series.shared_pages))
        for name, series in evidence.items()
        if sum(series.shared_pages.values()) > _SAME_PAGES * series.compared_pages
    ]
    head = {name: name for name in evidence}  # of each group, as in union-find; one with a site stays a head

    def head_of(name: str) -> str:
        while head[name] != name:
            head[name] = name = head[head[name]]
        return name

    for ends in links:
        joining, joined = sorted(map(head_of, ends), key=site.__contains__)
        if joining not in site:
            head[joining] = joined
    groups = defaultdict(list)
    for name in evidence:
        groups[head_of(name)].append(name)
    spans = {
        name: (min(evidence[one].earliest for one in group), max(evidence[one].latest for one in group))
        for name, group in groups.items()
        if name in site or any(evidence[one].popular_pages >= LEAST_PAGES for one in group)
    }
    found: dict[str, str] = {}
    for name, span in spans.items():
        if name in site or any(other != name and are_concurrent(span, spans[other]) for other in spans):
            found |= dict.fromkeys(groups[name], site.get(name) or labels[name] or _NO_LABEL)
    return found
