"""What MLflow is given of a run and of its folds: names, descriptions, parameters, metrics and tables."""

import json
from collections.abc import Iterator, Mapping, Sequence

from bench.report.glossary import key, method_sentence
from bench.report.markdown import escape
from bench.report.phrases import caveat, changes_text, data_note
from bench.report.tuning_text import tuning_blocks
from bench.results.metrics import METRICS
from bench.results.number_phrases import score_text, span
from bench.results.rows import Row
from bench.results.schema import Curves, Fold, Spec, Trial, best_of

Value = tuple[str, int, float]
"""A metric's name, step and value."""
_SPEC_PARAMS = {"method", "aug", "protocol", "budget", "seed", "split_seed", "trials", "metric", "train_share"}
_CLASSES_NAMED = 30


def run_name(spec: Spec) -> str:
    """Returns a name with all that tells a run from the usual one of its method."""
    about = spec.data.about
    details = {
        spec.budget: not spec.imported,
        "untuned" if spec.untuned else f"{spec.trials} trials": spec.own_trials is not None,
        changes_text(spec): spec.fixed or spec.own_space,
        f"by {spec.own_metric}": spec.own_metric,
        f"seed {spec.seed}": spec.seed,
        f"split {spec.split_seed}": spec.split_seed,
        f"{spec.train_share:.0%} of the images": spec.train_share < 1,
        f"on {about and about.test_name}": about and about.test_name,
        f"{about and about.groups} groups": about and about.groups < spec.data.images,
        f"version {spec.method_version[:6]}": spec.method_version != "1",
        f"attempt {spec.attempt + 1}": spec.attempt,
    }
    return ", ".join([spec.name, *(text for text, applies in details.items() if applies)])[:250]


def run_params(spec: Spec) -> dict[str, object]:
    """Returns the parameters that are known before any fold is run."""
    return spec.model_dump(include=_SPEC_PARAMS) | {f"space.{name}": value for name, value in spec.space.items()}


def description(spec: Spec, row: Row | None, folds_link: str) -> str:
    """Returns a run's description in Markdown. `row` is the run alone, once it is complete."""
    blocks = [f"{method_sentence(spec)} The dataset is {escape(spec.data.name)}: {data_note(spec.data)}"]
    if row:
        metric = METRICS[spec.metric]
        score = score_text(row.metric(metric.name), metric, "%")
        classes = ", ".join(map(escape, row.classes[:_CLASSES_NAMED])) + (", …" if row.classes[_CLASSES_NAMED:] else "")
        found = f"**{metric.title[0].upper()}{metric.title[1:]} {score}**"
        interval = span(row.sample.interval(metric), metric)
        blocks.insert(0, f"{found} (95% interval {interval}), by {row.protocol.description}. Classes: {classes}.")
    blocks[0] += f" [Its folds]({folds_link}) have their own runs. Its figures and trials are under Artifacts."
    blocks += [*(tuning_blocks(row)[:3] if row and spec.trials else []), key([spec]), caveat(spec)]
    return "\n\n".join(filter(None, blocks))[:8000]


def summary_values(metrics: Mapping[str, float | None], seconds: float) -> list[Value]:
    """Returns a run's or a fold's metrics and time."""
    return [(name, 0, value) for name, value in {**metrics, "seconds": seconds}.items() if value is not None]


def interval_values(row: Row) -> Iterator[Value]:
    """Yields the ends of the 95% intervals of accuracy and of the run's own metric."""
    for name in dict.fromkeys(["accuracy", row.spec.metric]):
        if row.metric(name) is not None:
            yield from (
                (f"{name}_{end}", 0, value) for end, value in row.sample.interval(METRICS[name])._asdict().items()
            )


def curve_values(curves: Curves, trial: int | None) -> Iterator[Value]:
    """Yields the final fit's curves if `trial` is None, or else that trial's losses. Its scores are in its table."""
    for name, curve in curves.items():
        if trial is None or name.endswith("/loss"):
            prefix = "fit" if trial is None else f"trial_{trial}"
            yield from ((f"{prefix}/{name}", epoch, value) for epoch, value in curve.items())


def tuning_values(trials: Sequence[Trial], spec: Spec) -> Iterator[Value]:
    """Yields the best inner score after each trial, with its number as the step."""
    for at, trial in enumerate(trials):
        if (best := best_of(list(trials[: at + 1]))) and best.value is not None:
            yield f"tuning/best_inner_{spec.inner_metric}", trial.number, METRICS[spec.inner_metric].sign * best.value


def trials_table(folds: Sequence[Fold], spec: Spec) -> str:
    """Returns the folds' trials in the JSON that MLflow shows as a table, each fold's chosen one first."""
    names = list(dict.fromkeys(name for fold in folds for trial in fold.trials for name in trial.params))
    lines, sign = [], METRICS[spec.inner_metric].sign
    for fold in folds:
        best = fold.best_trial
        for trial in sorted(fold.trials, key=lambda trial: (trial is not best, trial.state, -(trial.value or 0))):
            score = round(sign * trial.value, 4) if trial.state == "complete" and trial.value is not None else None
            outcome = "chosen" if trial is best else trial.error or trial.state
            values = (trial.params.get(name) for name in names)
            lines.append([fold.fold, trial.number, outcome, score, *values, trial.seconds])
    return json.dumps(
        {"columns": ["fold", "trial", "outcome", f"inner {spec.inner_metric}", *names, "seconds"], "data": lines}
    )
