"""Export the script and a JSON file of related pages, which adapt a site with no server."""

import json
import os
from importlib.resources import files
from pathlib import Path

from footfall.atomic import write_atomically
from footfall.errors import FootfallError
from footfall.recommend.ranker.ranking import REASONS
from footfall.recommend.recommender import Recommendations, Recommender
from footfall.terminal import printable

SCRIPT, RECOMMENDATIONS = "footfall.js", "recommendations.json"


def script() -> bytes:
    return files(__package__).joinpath(SCRIPT).read_bytes()


def export_related(
    recommender: Recommender, folder: str | os.PathLike[str], top: int = 10, host: str | None = None
) -> int:
    """Write the script, and each public page's related pages. Returns how many pages there are."""
    public = recommender.public_pages(host)
    if host and not public:
        raise FootfallError(f"the store has no public page of {printable(host)}. Check --host.")
    positions = {page.url: position for position, page in enumerate(public)}

    def listed(found: Recommendations) -> list[tuple[int, int, float]]:
        return [
            (positions[page.url], REASONS.index(page.reason), round(page.score, 3)) for page in found.pages
        ]

    visits = [[], *([page.url] for page in public)]
    popular, *related = map(listed, recommender.recommend_many(visits, top, host))
    pages = [
        {"url": page.url, "href": page.href, "title": page.title, "related": suggestions}
        for page, suggestions in zip(public, related, strict=True)
    ]
    content = json.dumps({"reasons": REASONS, "popular": popular, "pages": pages}, separators=(",", ":"))
    (destination := Path(folder)).mkdir(parents=True, exist_ok=True)
    for name, text in {SCRIPT: script().decode(), RECOMMENDATIONS: content}.items():
        write_atomically(destination / name, text)  # a web server may be reading the file
    return len(pages)
