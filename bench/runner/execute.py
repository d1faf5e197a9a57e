"""A plan's missing folds, run and stored one by one."""

import shutil

from bench.console import say
from bench.files import workspace_folder
from bench.results.document import assemble_result
from bench.results.schema import Result
from bench.results.store import Store
from bench.runner.events import Emit, Event, Finished
from bench.runner.locks import claimed
from bench.runner.plan import Plan
from bench.runner.progress import ProgressDisplay


def missing_folds(plan: Plan) -> list[int]:
    known = Store().get(plan.spec.id)
    return [fold for fold in plan.folds if known is None or fold in known.missing]


def execute(plan: Plan, listener: Emit) -> Result:
    """`listener` hears of a finished fold only once it is stored."""
    with claimed(plan.spec.id, missing_folds(plan)):
        if folds := missing_folds(plan):
            _run(plan, folds, listener)
        else:
            say("Already finished.")
    result = Store().get(plan.spec.id)
    assert result is not None
    return result


def _run(plan: Plan, folds: list[int], listener: Emit) -> None:
    # These bring in torch, which a finished run can do without.
    from bench.runner.job import Job
    from bench.runner.local import run_locally
    from bench.runner.preflight import preflight

    spec, schedule = plan.spec, preflight(plan, len(folds))
    say(f"{len(folds)} fold(s) to run, {'on Ray' if plan.request.ray else schedule}.")
    job = Job(spec, plan.info, plan.space, plan.dataset.labelled, plan.splits, schedule.threads)
    scratches = {fold: workspace_folder() / "scratch" / f"{spec.id}-{fold}" for fold in folds}
    with ProgressDisplay(folds, spec.trials) as display:

        def emit(event: Event) -> None:
            if isinstance(event, Finished):
                Store().add(assemble_result(spec, plan.dataset.classes, [event.result]))
                shutil.rmtree(scratches[event.fold], ignore_errors=True)
            display(event)
            listener(event)

        if plan.request.ray:
            from bench.runner.cluster import run_on_ray

            run_on_ray(job, folds, plan.request, emit)
        else:
            run_locally(job, scratches, schedule, emit)
