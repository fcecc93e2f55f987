"""Parse a request for recommendations. Strangers write it, so all of it is checked and bounded."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from starlette.requests import Request

COOKIE = "footfall"
DEFAULT_TOP = 5
# Bounds on the work of one request, all above what footfall.js sends.
MAX_PAGES, MAX_TOP = 100, 100
MAX_PAGE_LENGTH, MAX_QUERY_BYTES, MAX_COOKIE_BYTES = 2048, 8192, 2048
# A path, in the characters that RFC 6265 allows in a cookie less the separator "|", and in escapes.
_ESCAPED_PATH = r"(?:/|%2[Ff])(?:[!#$&-+\--:<-\[\]-{}~]++|%[\da-fA-F]{2})*+"
_COOKIE_VALUE = re.compile(rf"(?:{_ESCAPED_PATH}(?:\|{_ESCAPED_PATH})*+)?")
_PAGE = re.compile(rf"(?:/|https?://|[\w.-]+/)[^\x00-\x1f\x7f]{{0,{MAX_PAGE_LENGTH}}}")
_TOPS = {str(top): top for top in range(1, MAX_TOP + 1)}


class BadRequest(Exception):
    """A request that gets a 4xx status. A bad cookie is deleted, or every later request would fail too."""

    def __init__(self, status: int, message: str, drops_cookie: bool = False) -> None:
        super().__init__(message)
        self.status, self.drops_cookie = status, drops_cookie


class Query(NamedTuple):
    """What a valid request asks for."""

    pages: list[str]
    top: int
    host: str | None
    is_index: bool
    is_private: bool  # by Global Privacy Control


def parse_request(request: Request) -> Query:
    """Read the query string, and the cookie if that names no page. Raises BadRequest."""
    headers = request.headers
    if "transfer-encoding" in headers or headers.get("content-length", "0") != "0":
        raise BadRequest(413, "send no body. Give each page as ?page=/a&page=/b")
    is_private = headers.get("sec-gpc") == "1"
    pages, top, host, is_index = _parse_query(request.scope["query_string"])
    remembered = [] if pages or is_private else _parse_cookie(request.cookies.get(COOKIE, ""))
    pages = pages or remembered
    if len(pages) > MAX_PAGES:
        raise BadRequest(400, f"give at most the latest {MAX_PAGES} pages")
    if not all(map(_PAGE.fullmatch, pages)):
        message = f"a page is a path such as /library, of up to {MAX_PAGE_LENGTH:,} printable characters"
        raise BadRequest(400, message, drops_cookie=pages is remembered)
    return Query(pages[-1:] if is_private else pages, top, host, is_index, is_private)


def _parse_cookie(value: str) -> list[str]:
    if len(value) > MAX_COOKIE_BYTES:
        raise BadRequest(431, f"the cookie {COOKIE} is over {MAX_COOKIE_BYTES:,} bytes", drops_cookie=True)
    if not _COOKIE_VALUE.fullmatch(value):
        raise BadRequest(400, f"the cookie {COOKIE} must hold escaped paths, as in /a|/b", drops_cookie=True)
    return [unquote(path) for path in value.split("|")] if value else []


def _parse_query(query: bytes) -> tuple[list[str], int, str | None, bool]:
    if len(query) > MAX_QUERY_BYTES:
        raise BadRequest(414, f"the query is over {MAX_QUERY_BYTES:,} bytes. Give only the latest pages")
    try:
        # Most escapes are of slashes, and `parse_qsl` is much faster on a value that has none.
        parameters = parse_qsl(query.decode().replace("%2F", "/"), keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise BadRequest(400, "the query is not UTF-8") from None
    pages, top, host, is_index = [], DEFAULT_TOP, None, False
    for name, value in parameters:
        if name == "page":
            pages.append(value)
        elif name == "top":
            if value not in _TOPS:
                raise BadRequest(400, f"top must be a whole number from 1 to {MAX_TOP}")
            top = _TOPS[value]
        elif name == "host":
            host = value.lower()
        elif name == "index" and value in ("true", "false"):
            is_index = value == "true"
        else:
            raise BadRequest(400, "the parameters are page, top, host and index, which is true or false")
    return pages, top, host, is_index
