"""implant-bench: an honest, fast benchmark of classifiers for small medical-image sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.api.checks import check as check
    from bench.api.leaderboards import leaderboard as leaderboard
    from bench.api.mistakes import list_errors as list_errors
    from bench.api.models import enroll as enroll
    from bench.api.models import fit as fit
    from bench.api.outside import folds as folds
    from bench.api.outside import import_predictions as import_predictions
    from bench.api.predictions import predict as predict
    from bench.api.removal import remove as remove
    from bench.api.results import import_results as import_results
    from bench.api.results import status as status
    from bench.api.results import ui as ui
    from bench.api.rows import compare as compare
    from bench.api.rows import export as export
    from bench.api.rows import performance as performance
    from bench.api.runs import dry_run as dry_run
    from bench.api.runs import learning_curve as learning_curve
    from bench.api.runs import run as run
    from bench.api.suites import demo as demo
    from bench.api.suites import fetch as fetch
    from bench.api.suites import suite as suite
    from bench.data.images import Images as Images
    from bench.data.images import Labelled as Labelled
    from bench.errors import BenchError as BenchError
    from bench.methods.base import Context as Context
    from bench.methods.base import Ensemble as Ensemble
    from bench.methods.base import Method as Method
    from bench.methods.base import Model as Model
    from bench.methods.registry import list_methods as list_methods
    from bench.results.schema import Result as Result

# Imported on first use, so that a command loads only what it needs.
_EXPORTS = {
    "api.checks": ("check",),
    "api.leaderboards": ("leaderboard",),
    "api.models": ("enroll", "fit"),
    "api.mistakes": ("list_errors",),
    "api.outside": ("folds", "import_predictions"),
    "api.removal": ("remove",),
    "api.predictions": ("predict",),
    "api.results": ("import_results", "status", "ui"),
    "api.rows": ("compare", "export", "performance"),
    "api.runs": ("dry_run", "learning_curve", "run"),
    "api.suites": ("demo", "fetch", "suite"),
    "data.images": ("Images", "Labelled"),
    "errors": ("BenchError",),
    "methods.base": ("Context", "Ensemble", "Method", "Model"),
    "methods.registry": ("list_methods",),
    "results.schema": ("Result",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(f"bench.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
