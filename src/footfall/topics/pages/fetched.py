"""The result of fetching one page, from a folder or a live site."""

import re
from dataclasses import dataclass

MAX_PAGE_BYTES = 20 << 20  # bounds the memory for one page
NOINDEX = re.compile(r"(?i)\bnoindex\b|(^|,)\s*none\s*(,|$)")
# What is read, by file ending and by media type.
ENDINGS = {
    **dict.fromkeys((".html", ".htm", ".xhtml", ".shtml", ""), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    ".pdf": "pdf",
    ".docx": "word",
}
MEDIA_TYPES = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/plain": "text",
    "application/pdf": "pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "word",
}
BINARY_KINDS = ("pdf", "word")
OUTCOMES = {
    "read": "its text was read",
    "missing": "it is not there",
    "unsupported": "it is not HTML, text, Markdown, PDF or Word",
    "unsafe": "it looks like an action, a search or a private link",
    "forbidden": "robots.txt forbids it",
    "refused": "it needs a login, or the site refused it",
    "elsewhere": "it is on another host, or redirects there",
    "too large": "it is over 20 MiB",
    "failed": "it could not be fetched, or opened in the time and memory allowed",
    "not tried": "--site was not given, --max-pages was reached, or the site was down or asked for a pause",
    "empty": "it has no text of its own",
    "error page": "it says that the page was not found",
    "alike": "many addresses gave this same page",
}


@dataclass(frozen=True)
class Fetched:
    outcome: str  # one of OUTCOMES, or "unchanged" since the given validator
    body: bytes = b""
    kind: str = ""
    charset: str | None = None
    validator: str | None = None
    path: str = "/"  # where it really is, after redirects, as in an address
    noindex: bool = False  # by a header
