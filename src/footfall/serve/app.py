"""The ASGI application. It holds the recommender in memory, and can read nothing else of the store."""

import asyncio
import os
import re
from collections.abc import Iterable
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from footfall.errors import FootfallError
from footfall.recommend.engine import Engine
from footfall.serve.openapi import openapi_document
from footfall.serve.reloading import Reloader
from footfall.serve.request import COOKIE, BadRequest, Query, parse_request
from footfall.serve.static import RECOMMENDATIONS, SCRIPT, script

_ORIGIN = re.compile(r"(https?)://([a-z\d.-]+|\[[\da-f:]+\])(:\d+)?")
_NO_STORE = {"cache-control": "no-store"}
# A browser runs its copy while it asks for a new one, so a server that hangs holds up no page.
_KEEP_SCRIPT = {"cache-control": "max-age=3600, stale-while-revalidate=604800"}
_DROP_COOKIE = {**_NO_STORE, "set-cookie": f"{COOKIE}=; Path=/; Max-Age=0; SameSite=Lax"}


def recommender_app(store: str | os.PathLike[str], allow_origins: Iterable[str] = ()) -> Starlette:
    """An ASGI application to run or to mount. It loads each newly mined recommender by itself.

    Pages on another origin can read its responses only if that origin is named, as in "https://example.org".
    """
    origins = list(map(_origin, [allow_origins] if isinstance(allow_origins, str) else allow_origins))
    reloader, source = Reloader(store), script()

    async def recommend(request: Request) -> Response:
        try:
            query = parse_request(request)
        except BadRequest as error:
            headers = _DROP_COOKIE if error.drops_cookie else _NO_STORE
            return JSONResponse({"error": str(error)}, error.status, headers)
        headers = _DROP_COOKIE if query.is_private and COOKIE in request.cookies else _NO_STORE
        body = msgspec.json.encode(
            _recommendations(reloader.engine(), query, request.headers.get("host", ""))
        )
        await asyncio.sleep(0)  # waiting requests are then ranked in a row, while the CPU's caches are warm
        return Response(body, headers=headers, media_type="application/json")

    async def health(_: Request) -> Response:
        status, code = ("ok", 200) if reloader.engine() else ("no recommender yet", 503)
        return JSONResponse({"status": status}, code, _NO_STORE)

    async def send_script(_: Request) -> Response:
        return Response(source, headers=_KEEP_SCRIPT, media_type="text/javascript")

    routes = [
        Route(f"/{RECOMMENDATIONS}", recommend),
        Route("/health", health),
        Route(f"/{SCRIPT}", send_script),
        Route("/openapi.json", lambda _: JSONResponse(openapi_document())),
    ]
    middleware = [Middleware(CORSMiddleware, origins, allow_headers=["sec-gpc"])] if origins else []
    app = Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: _explain})
    app.router.redirect_slashes = False  # a redirect would trust the Host header
    return app


def _recommendations(engine: Engine | None, query: Query, host_header: str) -> dict[str, Any]:
    """The body of a response. Its `seen` are the given pages that are public, and so fit to remember."""
    if engine is None:
        return {"profile": None, "pages": [], "seen": []}
    site = engine.site_for(query.host, query.pages, host_header)
    seen, hrefs = engine.lookup.page_ids(query.pages, site), engine.saved.hrefs
    # An index page says nothing of its visitor, and what came next there is only its own links.
    ordered = sorted(seen, key=lambda page: page != seen[-1]) if query.is_index else seen
    (ranking,) = engine.rank([ordered], query.top, site)
    parameters = engine.lookup.parameters(query.pages[-1], site) if query.pages else []
    return {
        "profile": ranking.profile_id,
        "pages": ranking.pages,
        "seen": [] if query.is_private else [hrefs[page] for page in seen if hrefs[page]],
        **({"parameters": parameters} if parameters else {}),
    }


async def _explain(_: Request, error: Any) -> Response:
    message = f"{error.detail}. The API is GET {RECOMMENDATIONS}, and openapi.json describes it."
    return JSONResponse({"error": message}, error.status_code, error.headers)


def _origin(written: str) -> str:
    """Normalise an origin to the spelling that a browser sends."""
    if not (found := _ORIGIN.fullmatch(written.lower().removesuffix("/"))):
        raise FootfallError(f"{written!r} is no origin. Name each one in full, as in https://www.example.org")
    return found[0].removesuffix({"http": ":80", "https": ":443"}[found[1]])
