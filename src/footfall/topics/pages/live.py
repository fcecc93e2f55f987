"""Fetch pages from the one origin that the user named, politely. Logged paths are not trusted."""

import gzip
import io
import re
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import PurePosixPath
from typing import Any, Self
from urllib.parse import unquote

import anyio
import httpx
from anyio.from_thread import start_blocking_portal
from protego import Protego

from footfall.errors import FootfallError
from footfall.store.schema import site_of
from footfall.topics.pages.fetched import ENDINGS, MAX_PAGE_BYTES, MEDIA_TYPES, NOINDEX, Fetched
from footfall.urls import MAYBE_ACTION, MAYBE_SIGN_IN, quoted
from footfall.version import __version__

_AGENT = "footfall"
PAGE_SECONDS, _SILENT_SECONDS = 30, 10  # for a whole response with its headers, and with no byte of it
_LONGEST_PAUSE = 60  # seconds; rather than wait longer, fetching stops
_DEFAULT_PAUSE = 5.0  # seconds, where Retry-After cannot be read
_REDIRECTS = 5  # as many as RFC 9309 asks for robots.txt
_FAILURES_IN_A_ROW = 10  # after which the site is taken to be down
_BY_STATUS = {401: "refused", 403: "refused", 404: "missing", 410: "missing"}
_ERRORS = (httpx.HTTPError, httpx.InvalidURL, OSError, EOFError, zlib.error, UnicodeError)  # of one request
_UNREAD_CODINGS = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")  # which we never ask for


def is_action(url: str) -> bool:
    return bool(re.search(MAYBE_ACTION, unquote(url)))


class LiveSite:
    """A polite HTTP client: one request at a time, with no cookies, proxies or ambient credentials."""

    def __init__(self, address: str, hosts: Sequence[str], rate: float) -> None:
        """`hosts` are those in the names of pages, the likeliest first."""
        try:
            self._origin = httpx.URL(address).copy_with(raw_path=b"/", fragment=None)
        except httpx.InvalidURL as error:
            raise FootfallError(f"--site is no valid address: {error}") from None
        try:
            trusted = httpx.create_ssl_context(trust_env=self._origin.scheme == "https")
        except OSError as error:
            raise FootfallError(f"SSL_CERT_FILE names no file of certificates: {error}") from None
        headers = {"User-Agent": f"{_AGENT}/{__version__}", "Accept-Encoding": "gzip, deflate"}
        # Only the asynchronous client can be stopped at a deadline, whatever it is waiting for.
        self._client = httpx.AsyncClient(
            headers=headers, timeout=_SILENT_SECONDS, verify=trusted, trust_env=False
        )
        self._pause, self._next, self._failures = 1 / rate, 0.0, 0
        self._rules = Protego.parse("")
        self._own = site if (site := site_of(self._origin.host)) in hosts else hosts[0]
        self._stopped: str | None = None  # why no more is fetched
        self._answered = Counter[str]()  # pages, by the origin that has them
        self.folders = set[str]()  # the paths to ask for with a final slash

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(self._portal.wrap_async_context_manager(self._client))
            try:
                self._read_rules()
            except _ERRORS as error:
                self._stopped = f"{_origin_of(self._origin)} cannot be reached ({str(error) or 'no answer'})"
            self._open = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._open.__exit__(*error)

    def warnings(self) -> list[str]:
        if self._stopped:
            return [f"Stopped fetching from the site, because {self._stopped}. Any stored text is used."]
        return [
            f"Most pages redirect to {origin}, which footfall did not contact. Give that as --site."
            for origin, _ in self._answered.most_common(1)
            if origin != _origin_of(self._origin)
        ]

    def _read_rules(self) -> None:
        status, response, body = self._get(self._origin.join("/robots.txt"), {}, of_any_type=True)
        if body is not None:
            self._rules = Protego.parse(body.decode("utf-8-sig", "replace"))
            self._pause = max(self._pause, self._rules.crawl_delay(_AGENT) or 0)
        elif (target := _target(response)) and self._refusal(target) == "elsewhere":
            self._stopped = f"it redirects to {_origin_of(target)}, which must be given as --site"
        elif not 400 <= status < 500 or status == 429:  # RFC 9309: then everything is forbidden
            self._stopped = self._stopped or f"its robots.txt gave status {status}"
        if self._pause > _LONGEST_PAUSE:
            self._stopped = f"its robots.txt asks for {self._pause:.0f} seconds between pages"

    def fetch(self, url: str, validator: str | None) -> Fetched:
        """Fetch a page by its name, with or without the final slash that a name has lost."""
        host, slash, rest = url.partition("/")
        if host != self._own:
            return Fetched("elsewhere")
        path, _, query = (slash + rest).partition("?")
        if path == "/":
            endings = [""]
        elif path in self.folders:
            endings = ["/", ""]
        else:
            endings = [""] if "." in path.rpartition("/")[2] else ["", "/"]
        for ending in endings:
            target = quoted(path + ending, query)
            found = self._fetch(self._origin.copy_with(raw_path=target.encode()), validator)
            if found.outcome != "missing":
                break
        return found

    def _fetch(self, url: httpx.URL, validator: str | None) -> Fetched:
        if self._stopped:
            return Fetched("not tried")
        if refusal := self._refusal(url):
            return Fetched(refusal)
        name, _, value = (validator or "").partition(": ")
        try:
            status, response, body = self._get(url, {name: value} if name else {})
            target = _target(response)
            self._failures = self._failures + 1 if status >= 500 else 0
        except _ERRORS:
            status, target, self._failures = 0, None, self._failures + 1
        if self._failures >= _FAILURES_IN_A_ROW:
            self._stopped = f"{self._failures} requests in a row failed"
        if target or status in (200, 304):
            self._answered[_origin_of(target or url)] += 1
        if status == 304 and validator:
            return Fetched("unchanged")
        if target:
            return Fetched(self._refusal(target) or "failed")
        if status != 200:
            return Fetched(_BY_STATUS.get(status, "failed"))
        if response.url.path.rstrip("/") != url.path.rstrip("/") and re.search(
            MAYBE_SIGN_IN, response.url.path
        ):
            return Fetched("refused")
        if (kind := _kind(response)) is None or body is None:
            return Fetched("too large" if kind else "unsupported")
        known = (("etag", "If-None-Match"), ("last-modified", "If-Modified-Since"))
        validator = next(
            (f"{ask}: {response.headers[header]}" for header, ask in known if header in response.headers),
            None,
        )
        noindex = bool(NOINDEX.search(response.headers.get("x-robots-tag", "")))
        path = response.url.raw_path.decode()
        return Fetched("read", body, kind, response.charset_encoding, validator, path, noindex)

    def _refusal(self, url: httpx.URL) -> str | None:
        if _origin_of(url) != _origin_of(self._origin):
            return "elsewhere"
        if is_action(url.raw_path.decode()):
            return "unsafe"
        return None if self._rules.can_fetch(str(url), _AGENT) else "forbidden"

    def _get(
        self, url: httpx.URL, headers: dict[str, str], of_any_type: bool = False
    ) -> tuple[int, httpx.Response, bytes | None]:
        """GET a URL, following the redirects that are allowed, and obeying Retry-After."""
        for _ in range(_REDIRECTS + 1):
            time.sleep(max(0, self._next - time.monotonic()))
            self._next = time.monotonic() + self._pause
            self._client.cookies.clear()
            response, body = self._portal.call(self._request, url, headers, of_any_type)
            status, target = response.status_code, _target(response)
            if status == 429 or ((status == 503 or target) and "retry-after" in response.headers):
                if (pause := _retry_after(response)) > _LONGEST_PAUSE:
                    self._stopped = f"it asked for a pause of {pause:.0f} seconds"
                    break
                self._next = max(self._next, time.monotonic() + pause)
            elif not target:
                break
            if target and self._refusal(target):
                break
            url = target or url
        else:
            if status in (429, 503):
                self._stopped = "it keeps asking for a pause"
        return status, response, body

    async def _request(
        self, url: httpx.URL, headers: dict[str, str], of_any_type: bool
    ) -> tuple[httpx.Response, bytes | None]:
        """One request within its deadline. There is no body if it is unwanted or too large."""
        with anyio.fail_after(PAGE_SECONDS):
            async with self._client.stream("GET", url, headers=headers) as response:
                if not (response.is_success and (of_any_type or _kind(response))):
                    return response, None
                body = bytearray()
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > MAX_PAGE_BYTES:
                        return response, None
        return response, _decoded(bytes(body), response.headers.get_list("content-encoding", True))


def _origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _target(response: httpx.Response) -> httpx.URL | None:
    return response.url.join(response.headers["location"]) if response.has_redirect_location else None


def _kind(response: httpx.Response) -> str | None:
    stated = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    by_name = ENDINGS.get(PurePosixPath(response.url.path).suffix.lower())
    is_vague = stated in ("", "application/octet-stream") or (stated, by_name) == ("text/plain", "markdown")
    return by_name if is_vague else MEDIA_TYPES.get(stated)


def _decoded(body: bytes, codings: Sequence[str]) -> bytes | None:
    """Undo the content codings, or None if the result is too large. httpx would decompress any amount.

    As in a browser, a label that is no coding is passed over, and deflate may lack its zlib header.
    """
    for coding in map(str.lower, reversed(codings)):
        if coding in ("gzip", "x-gzip"):
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_PAGE_BYTES + 1)
        elif coding == "deflate":
            has_header = int.from_bytes(body[:2]) % 31 == 0 and body[:1].hex().endswith("8")  # RFC 1950
            unpacker = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
            body = unpacker.decompress(body, MAX_PAGE_BYTES + 1)
        elif coding in _UNREAD_CODINGS:
            raise httpx.DecodingError(f"it sent the coding {coding}, which was not asked for")
        if len(body) > MAX_PAGE_BYTES:
            return None
    return body


def _retry_after(response: httpx.Response) -> float:
    """The seconds to wait. A date is counted from the server's own clock, since ours may differ."""
    value = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if (until := _date(value)) is None:
        return _DEFAULT_PAUSE
    return (until - (_date(response.headers.get("date", "")) or datetime.now(UTC))).total_seconds()


def _date(value: str) -> datetime | None:
    """An HTTP date in any of its three forms. That of asctime names no zone, and is in UTC."""
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return date.replace(tzinfo=date.tzinfo or UTC)
