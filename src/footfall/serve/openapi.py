"""The OpenAPI document that describes the HTTP API."""

from typing import Any

from footfall.serve import request
from footfall.serve.static import RECOMMENDATIONS, SCRIPT
from footfall.version import __version__


def _typed(kind: str | list[str], description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _get(name: str, summary: str, responses: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}


_PAGE = {
    "type": "string",
    "pattern": r"^(/|https?://)[^\x00-\x1f\x7f]*$",
    "maxLength": request.MAX_PAGE_LENGTH,
}
_PARAMETERS = {
    ("query", "page"): _typed(
        "array", "The pages seen so far, the current one last.", items=_PAGE, maxItems=request.MAX_PAGES
    ),
    ("query", "top"): _typed(
        "integer",
        "How many pages to suggest.",
        minimum=1,
        maximum=request.MAX_TOP,
        default=request.DEFAULT_TOP,
    ),
    ("query", "index"): _typed(
        "boolean", "The current page is an index, so go by those before it.", default=False
    ),
    ("query", "host"): _typed("string", "The site, if the store has several."),
    ("cookie", request.COOKIE): _typed(
        "string",
        "Escaped paths with | between them, used if no page is given.",
        maxLength=request.MAX_COOKIE_BYTES,
    ),
    ("header", "Sec-GPC"): _typed(
        "string", "If 1, only the current page is used, and the cookie is deleted."
    ),
}
_SUGGESTION = _object(
    url=_typed("string", "The page's name."),
    href=_typed("string", "The path to link to."),
    title=_typed("string", "Plain text."),
    reason=_typed("string", "Plain text, for the visitor."),
    score=_typed("number", "The chance that it is the next page, among the likeliest few dozen."),
)
_BODY = _object(
    profile=_typed(["integer", "null"], "The number of the profile that is more likely than not."),
    pages=_typed("array", "The best first.", items=_SUGGESTION),
    seen=_typed("array", "The given pages that are public, and so fit to keep.", items={"type": "string"}),
)
_BODY["properties"]["parameters"] = _typed(
    "array",
    "The query parameters that select a public page at the current page's path, if any do.",
    items={"type": "string"},
)
_BAD_REQUESTS = {
    "400": "Malformed",
    "413": "A body was sent",
    "414": "Too long a query",
    "431": "Too long a cookie",
}
_ERROR, _STATUS = _object(error={"type": "string"}), _object(status={"type": "string"})


def openapi_document() -> dict[str, Any]:
    parameters = [
        {"name": name, "in": location, "description": schema["description"], "schema": schema}
        for (location, name), schema in _PARAMETERS.items()
    ]
    responses = {"200": _json("Suggestions", _BODY)} | {
        code: _json(meaning, _ERROR) for code, meaning in _BAD_REQUESTS.items()
    }
    health = {"200": _json("A recommender is loaded", _STATUS), "503": _json("The store has none", _STATUS)}
    script = {"200": {"description": "The script", "content": {"text/javascript": {}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "footfall", "version": __version__},
        "servers": [{"url": "."}],  # beside this description, wherever that is mounted
        "paths": {
            f"/{RECOMMENDATIONS}": _get("recommend", "The best next pages", responses, parameters=parameters),
            "/health": _get("health", "Whether suggestions can be made", health),
            f"/{SCRIPT}": _get("script", "The script that adapts a page", script),
        },
    }
