"""From a request to a run's spec: every choice resolved, before any work."""

from dataclasses import dataclass, replace
from typing import Any

from bench.data.dataset import Dataset
from bench.data.scan import Scanner, scan
from bench.data.splits import Split
from bench.engine import ENGINE_VERSION, fastpaths
from bench.engine.backbones.weights import Weights, parse_weights
from bench.errors import BenchError
from bench.files import user_path
from bench.methods.base import Context
from bench.methods.lookup import create_method, find_method
from bench.methods.own.code import imported
from bench.methods.registry import MethodInfo
from bench.results.metrics import usual_metric
from bench.results.schema import Budget, Spec
from bench.runner.division import divide, protocol_of
from bench.runner.method_names import name_of_file
from bench.runner.request import Request
from bench.runner.versions import latest_attempt, method_version
from bench.tuning.space import Choice, Range, Space
from bench.tuning.space_files import declared_space, own_space, shipped_space
from bench.workspace import Workspace

DEFAULT_SIDE = 224


@dataclass(frozen=True)
class Plan:
    """A request with every choice resolved, and its images loaded."""

    workspace: Workspace
    request: Request
    spec: Spec
    info: MethodInfo
    space: Space
    weights: tuple[Weights, ...]
    dataset: Dataset
    splits: list[Split]
    folds: list[int]
    """Those asked for."""

    @property
    def context(self) -> Context:
        """What every fit of the run is given, before its fold's seed, device and scratch folder."""
        cache, is_forced = self.workspace.cache, self.spec.attempt > 0
        return Context(self.spec.aug, reuse_fits=not is_forced, cache=cache, fast_paths=fastpaths.chosen())


def make_plan(workspace: Workspace, request: Request, scanner: Scanner = scan) -> Plan:
    """Returns the plan of a request, or raises if the request is at fault. Nothing is trained."""
    info, protocol = _named_method(workspace, request.method), protocol_of(request)
    aug = request.aug or info.augs[0]
    if aug not in info.augs:
        raise BenchError(f"{info.name} does not take --aug {aug}. Choose from: {', '.join(info.augs)}.")
    if request.folds is not None and not request.budget:
        raise BenchError("--folds needs an explicit --budget, so that shards on different machines agree.")
    budget = request.budget or _default_budget(request)
    space, written = usual_space(info, budget), None
    if request.space:
        source = request.space if isinstance(request.space, dict) else user_path(request.space)
        space, written = own_space(source, budget, space)
    if "epochs" in space.tuned and "trial_epochs" in space.params:  # cut to one length, trials could not compare them
        space = space.overridden({"trial_epochs": 0})
    space = space.overridden(request.set)
    weights = parse_weights(info.backbones, space.defaults["weights"]) if info.backbones else ()
    if weights:  # they enter the spec by their tag or content, never by a path
        space = space.overridden({"weights": ",".join(one.identity for one in weights)})
    fixed = {name: space.defaults[name] for name in request.set}
    if tuned := sorted(space.tuned.keys() & fixed):
        raise BenchError(f"--set fixes a value, but {tuned[0]} is a range. Put ranges in a --space file.")
    usual_trials = space.trials if space.tuned else 0
    trials = _trials(request, space, written or {})
    space = replace(space if trials else space.untuned(), trials=trials)
    info = replace(info, version=method_version(info, space, aug))

    division = divide(request, _largest_side(space), workspace.cache, scanner)
    dataset, splits = division.dataset, division.splits
    trained_on = dataset.labelled.labels[~dataset.held_out] if request.test else dataset.labelled.labels
    asked_metric = division.own_metric or space.metric
    metric = asked_metric or usual_metric(trained_on).name
    # A network's trials are scored on so few images that accuracy could not tell them apart.
    trial_metric = "brier" if trials and info.is_network and not asked_metric else None
    space = replace(space, metric=trial_metric or metric)
    folds = list(range(len(splits))) if request.folds is None else sorted(set(request.folds))
    if not folds or folds[0] < 0 or folds[-1] >= len(splits):
        raise BenchError(f"--folds takes numbers from 0 to {len(splits) - 1} under {protocol.name}.")
    spec = Spec(
        method=info.name,
        aug=aug,
        protocol=protocol.name,
        budget=budget,
        seed=request.seed,
        split_seed=request.split_seed,
        trials=trials,
        metric=metric,
        trial_metric=trial_metric,
        space=space.dump(),
        data=division.spec,
        own_metric=division.own_metric,
        grades=division.grades,
        engine_version=ENGINE_VERSION,
        method_version=info.version,
        fixed=fixed,
        own_space=written,
        own_trials=None if trials == usual_trials else trials,
        train_share=request.train_share,
        skip_bad=request.skip_bad,
        group_copies=not request.ignore_copies,
    )
    spec = latest_attempt(workspace, spec, folds, force=request.force)
    return Plan(workspace, request, spec, info, space, weights, dataset, splits, folds)


def _named_method(workspace: Workspace, method: str) -> MethodInfo:
    info = find_method(method)
    if info.code and info.code.file:
        return replace(info, name=f"{name_of_file(workspace, info.code.file)}:{method.rpartition(':')[2]}")
    return info


def _trials(request: Request, space: Space, written: dict[str, Any]) -> int:
    """How many a fold has. Tuning that was asked for and cannot happen is refused. `written` is the user's space."""
    if request.trials == 0 or not space.params:
        return 0
    if space.tuned:
        if request.space and not (request.trials or space.trials):
            raise BenchError(f"{request.space} has ranges, but no trials would try them. Add --trials N.")
        return request.trials or space.trials
    if request.trials or written.get("trials") or (written.get("metric") and written.get("trials") != 0):
        raise BenchError(
            "Tuning was asked for, but every parameter is fixed, by the budget, --set or --space. "
            "Give a --space file with a range, or --trials 0."
        )
    return 0


def usual_space(info: MethodInfo, budget: Budget) -> Space:
    """Returns the space that a method searches unless the user changes it."""
    if info.space:
        return shipped_space(info.space, budget).overridden(info.defaults)
    with imported(info.code):
        return declared_space(create_method(info).space, budget)


def _default_budget(request: Request) -> Budget:
    if request.ray:
        raise BenchError("--ray needs an explicit --budget, since the default depends on the machine.")
    from bench.engine.devices import choose_devices

    return "standard" if choose_devices(request.device)[0].startswith("cuda") else "quick"


def _largest_side(space: Space) -> int:
    size = space.params.get("image_size", DEFAULT_SIDE)
    sizes = size.choices if isinstance(size, Choice) else [size.high if isinstance(size, Range) else size]
    whole = [side for side in sizes if isinstance(side, int) and 0 < side <= 2048]
    if len(whole) < len(sizes):
        raise BenchError("image_size must be a whole number of pixels, at most 2048.")
    return max(whole)
