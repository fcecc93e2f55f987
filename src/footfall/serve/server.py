"""Run an ASGI application under uvicorn."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from footfall.errors import FootfallError

_MAX_HEAD_BYTES = 1 << 16  # of a request's line and headers, with room for the site's other cookies
REQUEST_SECONDS = 10.0  # a request is a packet or two, so this allows for several to be lost


class TimedProtocol(H11Protocol):
    """Drops a connection that takes too long over a request, where uvicorn would wait for ever.

    httptools is faster than h11, but buffers a request's headers however long they grow.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._start_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        self._timer = self.loop.call_later(REQUEST_SECONDS, self.transport.abort)


def run(app: ASGIApp, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the address, once connections are taken."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError, UnicodeError) as error:
        raise FootfallError(f"cannot listen on {host} port {port}: {error}. Try another --port.") from None
    with listener:
        # uvicorn sends a response's head and body apart, and Nagle's algorithm would hold back the body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(
            app,
            http=TimedProtocol,
            h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
            ws="none",
            log_level="warning",
            access_log=False,  # it would tie addresses to recent pages
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        uvicorn.Server(config).run([listener])
