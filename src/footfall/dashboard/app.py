"""The ASGI application: plain pages, whose links and forms change only the address."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jinja2
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from footfall.dashboard import words
from footfall.dashboard.address import Address
from footfall.dashboard.guards import guarded
from footfall.dashboard.pages import Context, Pages
from footfall.dashboard.snapshot import LiveStore, Snapshot
from footfall.errors import FootfallError
from footfall.report.markup import template

_PAGES: dict[str, tuple[str, Callable[[Pages], Context]]] = {
    "/": ("home.html", Pages.overview),
    "/page": ("story.html", Pages.story),
    "/table": ("table.html", Pages.table),
    "/funnel": ("funnel.html", Pages.funnel),
}
_FILES = {"/dashboard.css": "text/css", "/live.js": "text/javascript"}


def dashboard_app(store: LiveStore, is_watching: bool = False) -> ASGIApp:
    def render(name: str, address: Address, state: str, status: int = 200, **context: Any) -> Response:
        shared = {"here": address, "state": state, "is_watching": is_watching}
        page = (
            _templates()
            .get_template(name)
            .render(problems=list(store.problems.values()), **shared, **context)
        )
        return HTMLResponse(page, status)

    def page(request: Request) -> Response:
        path, state = request.scope["path"], store.state
        name, content = _PAGES[path]

        def read(snapshot: Snapshot) -> Context:
            pages = Pages(snapshot, address)
            return pages.frame() | content(pages)

        try:
            address = Address.read(path, pairs := request.query_params.multi_items())
            if sorted(pairs) != sorted(address.pairs()):  # a form sends its empty fields too
                return RedirectResponse(str(address), 303)
            return render(name, address, state, **store.ask(read))
        except FootfallError as error:
            return render("error.html", Address(), state, 400, error=str(error))
        except OverflowError:
            return render("error.html", Address(), state, 400, error="these dates are too far from today.")

    def file(request: Request) -> Response:
        path = request.scope["path"]
        return Response(_templates().get_template(path[1:]).render(), media_type=_FILES[path])

    def missing(_: Request, error: Any) -> Response:
        return render("error.html", Address(), store.state, error.status_code, error=f"{error.detail}.")

    routes = [
        *(Route(path, page) for path in _PAGES),
        *(Route(path, file) for path in _FILES),
        Route("/state", lambda _: PlainTextResponse(store.state)),
    ]
    return guarded(Starlette(routes=routes, exception_handlers={HTTPException: missing}))


@cache
def _templates() -> jinja2.Environment:
    """The report's filters, macros and styles, with the dashboard's own templates before them."""
    report = template("parts.html").environment
    loaders = [jinja2.PackageLoader(__package__), report.loader]
    environment = report.overlay(loader=jinja2.ChoiceLoader([loader for loader in loaders if loader]))
    environment.globals = report.globals | {"words": words}
    environment.filters = report.filters | {"written": lambda value, format: report.filters[format](value)}
    return environment
