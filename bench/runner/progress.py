"""A run's plan and progress, on standard error."""

from types import TracebackType
from typing import Self

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from bench.console import console, duration, say
from bench.results.data_phrases import data_sentences
from bench.results.metrics import METRICS
from bench.results.number_phrases import score_text
from bench.results.schema import Spec
from bench.runner.events import Event, Finished, Point, TrialEnded, fold_name
from bench.runner.plan import Plan

_WORTH_A_LINE = 10.0
"""Without a terminal, a trial that took this many seconds gets a line."""


def describe_plan(plan: Plan) -> str:
    """Returns the lines that say what is about to run, and on what."""
    spec = plan.spec
    tuning = f"{spec.trials} trials a fold, by {METRICS[spec.inner_metric].title}" if spec.trials else "no tuning"
    share = f", {spec.train_share:.0%} of the training images" if spec.train_share < 1 else ""
    return (
        f"{spec.name} on {spec.data.name} ({len(plan.dataset.classes)} classes): "
        f"{spec.protocol}, {spec.budget} budget, {tuning}{share}. Run {spec.id}.\n"
        + "\n".join(data_sentences(spec.data))
    )


class ProgressDisplay:
    """Listens to a run's events, and shows a bar on a terminal and a line for each fold."""

    def __init__(self, folds: list[int], spec: Spec) -> None:
        self._trials, self._metric, self._fits = spec.trials, METRICS[spec.metric], dict.fromkeys(folds, 0)
        self._inner = METRICS[spec.inner_metric]
        columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        self._bar = Progress(
            *columns,
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            speed_estimate_period=24 * 3600,
        )
        self._task = self._bar.add_task("starting", total=len(folds) * (spec.trials + 1))

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if console.is_terminal:
            self._bar.stop()

    def __call__(self, event: Event) -> None:
        match event:
            case Point(fold, trial, epoch, values):
                fit = "final fit" if trial is None else f"trial {trial}"
                stage = next(iter(values), "").partition("/")[0]
                self._bar.update(self._task, description=f"{fold_name(fold)}, {fit}, {stage} epoch {epoch}")
            case TrialEnded(fold, trial):
                self._fits[fold] = max(self._fits[fold], trial.number + 1)
                outcome = trial.error or f"{score_text(self._inner.sign * (trial.value or 0), self._inner, '%')} inner"
                line = f"{fold_name(fold)}, trial {trial.number}: {trial.state}, {outcome}"
                self._bar.update(self._task, description=line)
                if trial.state == "failed" or (trial.seconds > _WORTH_A_LINE and not console.is_terminal):
                    say(f"  {line}")
            case Finished(fold, result):
                self._fits[fold] = self._trials + 1
                score = score_text(result.metrics[self._metric.name], self._metric, "%")
                say(f"{fold_name(fold)}: {self._metric.title} {score}, {duration(result.seconds)}")
        self._bar.update(self._task, completed=sum(self._fits.values()))
