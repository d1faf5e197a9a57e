"""`run`, `dry_run` and `learning_curve`, and the steps of a run that other commands share."""

import contextlib
import dataclasses
import functools
import inspect
import reprlib
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from bench.api.results import Results
from bench.console import say, say_notes
from bench.data.cards import card_of_source
from bench.data.scan import Scanner, scan
from bench.data.sources.download import is_cached
from bench.data.sources.in_memory import as_path
from bench.data.sources.lookup import chosen_source
from bench.errors import BenchError, if_out_of_memory, unknown
from bench.results.schema import Result, Spec
from bench.runner.execute import execute, missing_folds
from bench.runner.method_names import method_of
from bench.runner.plan import Plan, make_plan
from bench.runner.progress import describe_plan
from bench.runner.request import Request
from bench.tracking.tracker import LiveTracker
from bench.workspace import Workspace

if TYPE_CHECKING:
    from bench.runner.preflight import Schedule


def request_of(*args: Any, **options: Any) -> Request:
    """Returns the request that these arguments of `run` describe. An invalid one raises BenchError."""
    names = [field.name for field in dataclasses.fields(Request)]
    if strangers := [name for name in options if name not in names]:
        raise unknown("option", strangers[0], names)
    if twice := [name for name in names[: len(args)] if name in options]:
        raise BenchError(f"The option {twice[0]} is given twice. Keep one.")
    options |= dict(zip(names, args, strict=False))
    options |= {name: as_path(options[name]) for name in ("data", "test") if name in options}
    if inspect.isclass(method := options.get("method")) or inspect.isfunction(method):
        options["method"] = method_of(Workspace.from_environment(), method)
    try:
        return Request(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        name, demand = fault["loc"][0], fault["msg"].replace("Input should", "must")
        if fault["type"] == "missing":
            raise BenchError(f"The option {name} is needed.") from None
        raise BenchError(f"The option {name} {demand}, not {reprlib.repr(options[str(name)])}.") from None


def _with_signature_of[**P](request: Callable[P, Request]) -> Callable[[Callable[[Request], Any]], Callable[P, Any]]:
    """Gives a function of a request the request's own arguments, so that they are listed once."""

    def decorate(function: Callable[[Request], Any]) -> Callable[P, Any]:
        @functools.wraps(request, assigned=(), updated=())
        def call(*args: P.args, **options: P.kwargs) -> Any:
            if isinstance(seeds := options.get("seed"), list | tuple | range):
                requests = [request_of(*args, **options | {"seed": seed}) for seed in dict.fromkeys(seeds)]
                answers = list(map(function, requests))
                return Results(answers) if all(isinstance(answer, Result) for answer in answers) else answers
            return function(request_of(*args, **options))

        call.__name__, call.__doc__ = function.__name__, function.__doc__
        return call

    return decorate


@_with_signature_of(Request)
def run(request: Request) -> Result:
    """Tunes, trains and tests a method on the folds that the workspace lacks, and returns the run's result.

    The arguments mirror the options of `bench run`. `method` may also be a class or a function, and `data` a DataFrame,
    (images, labels) or (images, labels, patients). With a list of seeds, it returns a list of results.
    """
    return run_request(Workspace.from_environment(), request)


@_with_signature_of(Request)
def dry_run(request: Request) -> Spec:
    """Checks a run and prints its plan and estimated time, without training or downloading.

    It takes the arguments of `run`, and returns the run's specification.
    """
    spec, _ = dry_run_request(Workspace.from_environment(), request)
    return spec


def learning_curve(shares: Sequence[float], **options: Any) -> Results:
    """Runs a method on each share of the training images, and returns the results, smallest share first.

    All are tested on the same folds. `options` are those of `run`.
    """
    if not len(shares) or not all(0 < share <= 1 for share in shares):
        raise BenchError("--shares takes numbers above 0 and up to 1, such as 0.25,0.5,1.")
    runs = (run(**options, train_share=share) for share in sorted(set(shares)))
    return Results(result for given in runs for result in (given if isinstance(given, list) else [given]))


@if_out_of_memory("The run ran out of memory. Lower image_size with --set, or use fewer images.")
def run_request(workspace: Workspace, request: Request, scanner: Scanner = scan) -> Result:
    """Plans and runs a request in this workspace, and returns its result."""
    with contextlib.redirect_stdout(sys.stderr):  # what a method prints is progress too
        return run_plan(plan_and_print(workspace, request, scanner))


def run_plan(plan: Plan) -> Result:
    """Runs a plan's missing folds, logging them to MLflow unless tracking is off, and returns the result."""
    if not plan.request.track:
        return execute(plan, lambda event: None)
    tracker, interrupted = LiveTracker(plan.workspace, plan.spec), True
    try:
        result = execute(plan, tracker)
        interrupted = False
    finally:
        tracker.close(interrupted=interrupted)
    return result


def dry_run_request(workspace: Workspace, request: Request, scanner: Scanner = scan) -> "tuple[Spec, Schedule | None]":
    """Prints a request's plan and estimated time. Returns its spec and, unless it is finished, its schedule."""
    from bench.runner.preflight import preflight

    for data in {chosen_source(request.data).data, str(request.test or "")}:
        if (card := card_of_source(data)) and card.download and not is_cached(card.download, workspace.cache):
            raise BenchError(
                f"A dry run downloads nothing, and {card.download.what} are not here. "
                f"Run `bench fetch --data {data}` first, or give --data."
            )
    plan = plan_and_print(workspace, request, scanner)
    if not (folds := missing_folds(plan)):
        say("Already finished.")
        return plan.spec, None
    schedule = preflight(plan, len(folds), download=False)
    say(f"{len(folds)} fold(s) to run, {schedule}.")
    return plan.spec, schedule


def plan_and_print(workspace: Workspace, request: Request, scanner: Scanner = scan) -> Plan:
    """Returns a request's plan, after printing it with the dataset's notes and problems."""
    if request.time_limit is None:
        plan = make_plan(workspace, request, scanner)
    else:
        from bench.runner.time_limit import plan_within_limit  # it brings in torch

        plan = plan_within_limit(workspace, request, scanner)
    say_notes(plan.dataset.notes, plan.dataset.problems)
    say(describe_plan(plan))
    return plan
