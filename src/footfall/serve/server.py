"""Run an application under uvicorn."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from footfall.errors import FootfallError

_LONGEST_HEAD = 1 << 16


class _Bounded(HttpToolsProtocol):
    """uvicorn's fast parser would hold a request's headers however long they grow."""

    _unfinished = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        if self._unfinished > _LONGEST_HEAD:
            self.send_400_response(f"The request is over {_LONGEST_HEAD:,} bytes.")
        else:
            super().data_received(data)

    def on_message_complete(self) -> None:
        self._unfinished = 0
        super().on_message_complete()


def run(app: ASGIApp, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the address, once connections are taken."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError, UnicodeError) as error:
        raise FootfallError(f"cannot listen on {host} port {port}: {error}. Try another --port.") from None
    with listener:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        # An access log would tie addresses to recent pages.
        config = uvicorn.Config(
            app, http=_Bounded, ws="none", log_level="warning", access_log=False,
            proxy_headers=False, server_header=False, timeout_graceful_shutdown=1,
        )  # fmt: skip
        uvicorn.Server(config).run([listener])
