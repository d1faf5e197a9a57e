"""A plan's missing folds, run and stored one by one."""

import shutil
from dataclasses import replace

from bench.console import say
from bench.errors import BenchError, if_out_of_memory
from bench.results.document import assemble_result
from bench.results.schema import Result
from bench.results.store import Store
from bench.runner.events import Emit, Event, Finished
from bench.runner.locks import claimed
from bench.runner.method_names import offer_name
from bench.runner.plan import Plan
from bench.runner.progress import ProgressDisplay
from bench.runner.versions import describe_again, rank_again


def missing_folds(plan: Plan) -> list[int]:
    """Returns those of the plan's folds that the workspace lacks."""
    known = Store(plan.workspace).get(plan.spec.id)
    return [fold for fold in plan.folds if known is None or fold in known.missing]


def execute(plan: Plan, listener: Emit) -> Result:
    """Runs the missing folds, and returns the run's result. `listener` hears of a fold only once it is stored."""
    code, file_name = plan.info.code, plan.info.name.rpartition(":")[0]
    if code and code.file and not offer_name(plan.workspace, file_name, code.file):
        raise BenchError(f"Another command has just run another file as {file_name}. Run this command again.")
    with claimed(plan.workspace, plan.spec.id, missing_folds(plan)):
        if folds := missing_folds(plan):
            _run(plan, folds, listener)
        else:
            say("Already finished.")
    result = Store(plan.workspace).get(plan.spec.id)
    assert result is not None
    return rank_again(plan.workspace, describe_again(plan.workspace, result, plan.spec))


def _run(plan: Plan, folds: list[int], listener: Emit) -> None:
    # These bring in torch, which a finished run can do without.
    from bench.runner.job import Job
    from bench.runner.local import run_locally
    from bench.runner.preflight import preflight

    spec, schedule = plan.spec, preflight(plan, len(folds))
    say(f"{len(folds)} fold(s) to run, {'on Ray' if plan.request.ray else schedule}.")
    if plan.request.force:
        say("If this is interrupted, leave out --force to carry on.")
    if plan.info.head and schedule.devices != ["cpu"] and min(schedule.workers, len(folds)) > 1:
        _compute_features(plan, schedule.devices[0])
    job = Job.of(plan, schedule.threads, schedule.untimed_seconds, schedule.card_share)
    scratches, store = {fold: plan.workspace.scratch(spec.id, fold) for fold in folds}, Store(plan.workspace)
    with ProgressDisplay(folds, spec) as display:

        def emit(event: Event) -> None:
            if isinstance(event, Finished):
                store.add(assemble_result(spec, plan.dataset.classes, [event.result]))
                shutil.rmtree(scratches[event.fold], ignore_errors=True)
            display(event)
            listener(event)

        if plan.request.ray:
            from bench.runner.cluster import run_on_ray

            run_on_ray(job, folds, plan, emit)
        else:
            run_locally(job, scratches, schedule, emit)


@if_out_of_memory("The GPU ran out of memory for the features. Lower image_size with --set, or give --device cpu.")
def _compute_features(plan: Plan, device: str) -> None:
    """Caches a hybrid's features in this process, so that its workers need not share the GPU."""
    from bench.engine.devices import free_unused_memory
    from bench.methods.hybrids.hybrid import Hybrid

    method = Hybrid(plan.info)
    context = replace(plan.context, device=device)
    try:
        method.cache_features(plan.dataset.labelled.images, plan.space.extremes(), context)
    except FloatingPointError as error:
        raise BenchError(f"On this GPU, {error}. Give --set precision=fp32.") from error
    free_unused_memory(device)
