"""Turn web server logs into visitor profiles.

Each public name loads its engine on first use, so importing footfall is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from footfall.errors import FootfallError, FootfallWarning
from footfall.version import __version__

if TYPE_CHECKING:
    from footfall.exports.files import export
    from footfall.pipeline import forget, ingest, load, mine
    from footfall.profiles.dissimilarity import session_dissimilarity
    from footfall.profiles.estimator import FuzzyCMedoids
    from footfall.results import Result

__all__ = [
    "FootfallError",
    "FootfallWarning",
    "FuzzyCMedoids",
    "Result",
    "__version__",
    "export",
    "forget",
    "ingest",
    "load",
    "mine",
    "session_dissimilarity",
]

_HOMES = {
    "FuzzyCMedoids": "profiles.estimator",
    "Result": "results",
    "export": "exports.files",
    "forget": "pipeline",
    "ingest": "pipeline",
    "load": "pipeline",
    "mine": "pipeline",
    "session_dissimilarity": "profiles.dissimilarity",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'footfall' has no attribute {name!r}")
    return getattr(import_module(f"footfall.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
