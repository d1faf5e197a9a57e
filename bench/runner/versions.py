"""Which version and attempt of a run is meant, so that no stored figure stands for work that it did not come from."""

import re
from datetime import UTC, datetime

from bench.engine.backbones.weights import BY_CONTENT
from bench.methods.registry import MethodInfo
from bench.results.document import assemble_result
from bench.results.rows import rows_of
from bench.results.schema import Result, Spec
from bench.results.store import Store
from bench.tuning.space import Space
from bench.workspace import Workspace

_ALL_VIEWS = {"ria": 37, "shift": 4}
"""As in `engine.augmentation`, which brings in torch."""
_HAS_CACHED_STAGES = re.compile(r"(resnet|densenet|vgg)\d|convnext")


def method_version(info: MethodInfo, space: Space, aug: str) -> str:
    """Returns the method's version, with a suffix for those runs whose figures differ from the bare version's.

    A tuned network has `.2`. Runs with a weights file have `.1`, as do networks trained on the pixels of only some
    of a fixed set of views.
    """
    if info.is_network and space.trials:
        return f"{info.version}.2"
    if not info.backbones:
        return info.version
    has_file = BY_CONTENT in str(space.defaults["weights"])
    extremes = list(space.extremes())
    is_uncut = not (info.head or all(map(_HAS_CACHED_STAGES.match, info.backbones)))
    on_pixels = is_uncut or any(params.get("layers") == "all" for params in extremes)
    some_views = aug in _ALL_VIEWS and any(int(params["views"] or 0) < _ALL_VIEWS[aug] for params in extremes)
    return f"{info.version}.1" if has_file or (on_pixels and some_views) else info.version


def latest_attempt(workspace: Workspace, spec: Spec, folds: list[int], *, force: bool) -> Spec:
    """Returns the attempt that the workspace began last or, with `force`, one in which none of these folds is begun."""

    def attempt(number: int) -> Spec:
        return spec.model_copy(update={"attempt": number})

    stored = {r.spec.attempt: r for r in Store(workspace).of_same_method(spec) if r.id == attempt(r.spec.attempt).id}

    def is_begun(number: int) -> bool:
        finished = {fold.fold for fold in stored[number].folds} if number in stored else set()
        return any(fold in finished or workspace.scratch(attempt(number).id, fold).exists() for fold in folds)

    latest = max(stored, default=0)
    while is_begun(latest + 1):
        latest += 1
    if force and (latest == 0 or is_begun(latest)):
        latest += 1
    return attempt(latest)


def rank_again(workspace: Workspace, result: Result) -> Result:
    """Gives a finished run back its place, if code that was since abandoned has taken it."""
    store = Store(workspace)
    runs = store.of_same_method(result.spec)
    if result.missing or len(runs) == 1 or _is_ranked(result, runs):
        return result
    requested = assemble_result(result.spec, result.classes, result.folds, datetime.now(UTC))
    if not _is_ranked(result, [requested if run.id == result.id else run for run in runs]):
        return result  # the other is of a later release
    return store.add(requested)[0]


def describe_again(workspace: Workspace, result: Result, spec: Spec) -> Result:
    """Stores the positive class of a run that is asked for again with another. That changes no prediction."""
    wanted, stored = spec.data.about, result.spec.data.about
    if not (wanted and wanted.positive) or (stored and stored.positive == wanted.positive):
        return result
    return Store(workspace).add(assemble_result(spec, result.classes, result.folds, datetime.now(UTC)))[0]


def _is_ranked(result: Result, runs: list[Result]) -> bool:
    return any(run.id == result.id for row in rows_of(runs) for run in row.runs)
