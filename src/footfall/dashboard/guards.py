"""What keeps the dashboard's figures from other sites that are open in the same browser."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
# Another name that leads here is DNS rebinding. The port is free, since a tunnel may change it.
_OWN_HOST = re.compile(r"(?i)(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?")
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def guarded(app: ASGIApp) -> ASGIApp:
    """The application for loopback's names alone, with a content security policy on every response."""
    refusal = PlainTextResponse(f"The dashboard answers only at localhost and {LOOPBACK}.\n", 403)

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        is_own = scope["type"] == "lifespan" or _OWN_HOST.fullmatch(Headers(scope=scope).get("host", ""))
        await (app if is_own else refusal)(scope, receive, send_with_headers)

    return guard
