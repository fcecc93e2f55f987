"""Where every line went."""

from collections.abc import Mapping

from footfall.store.manifest import Manifest

NAMELESS_SITE = "(no name)"  # the default site, if its logs do not show its host
MEANINGS = {
    "page": ("Page views", "a person was sent a page or a document"),
    "robot": ("Robots", "a robot was sent a page"),
    "unselected": ("Not selected", "outside --since, --until or --host"),
    "duplicate": ("Logged twice", "a fuller line has the same request, as behind a proxy"),
    "malformed": ("Malformed", "the request named no path"),
    "error": ("Errors", "status 400 and above, or no answer"),
    "method": ("Not GET", "POST, HEAD and other methods"),
    "redirect": ("Redirects", "status 3xx other than 304"),
    "ignored": ("Ignored", "matched --ignore"),
    "prefetch": ("Prefetches", "a page that the browser fetched by itself, with no sign that it was opened"),
    "asset": ("Embedded files", "images, styles, scripts, fonts, media, frames and widgets"),
    "machine": ("Files for machines", "robots.txt, sitemaps and health checks"),
    "feed": ("Feeds", "RSS and Atom"),
    "api": ("API calls", "data for scripts, and answers with no content"),
    "admin": ("Administration", "the site's own control panel and its login"),
    "range": ("Continued downloads", "further parts of a file that is already counted"),
    "repeat": ("Repeats", "the same page again, after a double click, a quick reload or a challenge"),
    "polling": ("Polling", "one address fetched again and again by the clock"),
    "hidden": ("Hidden visitors", "a page went to someone behind a proxy, so no visit can be built"),
    "blank": (
        "Blank lines and headers",
        "also comments, pieces of a line that was wrapped, and a CDN's own requests",
    ),
    "rejected": ("Rejected", "lines that could not be read"),
}


def are_people_unknown(kinds: Mapping[str, int]) -> bool:
    """Whether most pages that went to no known robot went behind a proxy, where no visit can be built."""
    return kinds.get("hidden", 0) > kinds.get("page", 0)


def accounting(manifest: Manifest) -> dict[str, int]:
    """Lines by kind, page views first. They add up to the lines that were read."""
    kinds = manifest.sessions.counts.kinds
    counts = {
        **dict(sorted(kinds.items(), key=lambda entry: (-entry[1], entry[0]))),
        "blank": sum(log.skipped_count for log in manifest.logs),
        "rejected": sum(log.reject_count for log in manifest.logs),
    }
    return {"page": kinds.get("page", 0)} | {kind: n for kind, n in counts.items() if n or kind == "rejected"}
