"""Run an ASGI application under uvicorn."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from footfall.errors import FootfallError

_MAX_HEAD_BYTES = 1 << 16  # of a request's line and headers, with room for the site's other cookies
_END_OF_HEAD = b"\r\n\r\n"
REQUEST_SECONDS = 10.0  # a request is a packet or two, so this allows for several to be lost


class TimedProtocol(asyncio.Protocol):
    """Passes a connection on to uvicorn, but drops it if a request's head takes too long to come.

    uvicorn would wait for ever. Its parser is h11, since httptools buffers headers however long they grow.
    """

    def __init__(self, **options: Any) -> None:
        self._http: asyncio.Protocol = H11Protocol(**options)
        self._timer: asyncio.TimerHandle | None = None
        self._tail = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._wait(True)
        self._http.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-len(_END_OF_HEAD) :]
        self._wait(self._tail != _END_OF_HEAD)
        self._http.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._wait(False)
        self._http.connection_lost(exc)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def _wait(self, is_waiting: bool) -> None:
        if is_waiting and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(REQUEST_SECONDS, self._transport.abort)
        elif self._timer and not is_waiting:
            self._timer.cancel()
            self._timer = None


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
