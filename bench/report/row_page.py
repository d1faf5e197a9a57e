"""The page of one row."""

from collections import Counter

import numpy as np
import yaml

from bench.console import duration
from bench.report.markdown import code, escape, page, table
from bench.report.phrases import caveat, cost, data_note, page_name
from bench.results.command import command_for
from bench.results.metrics import METRICS
from bench.results.number_phrases import NOTHING, percent, score_text
from bench.results.performance import performance_of
from bench.results.rows import Row, finished_at, same_code
from bench.results.schema import Provenance, Result, Scalar


def row_page(row: Row, positive: int | None) -> str:
    """Returns a row's page in Markdown: its metrics, classes, folds, and the commands that repeat it."""
    spec = row.spec
    seeds = ", ".join(str(run.spec.seed) for run in row.runs)
    space = code(yaml.safe_dump(spec.own_space, sort_keys=False))
    return page(
        f"# {escape(row.name)}",
        f"[Leaderboard](../README.md) · {escape(spec.data.name)} · `{spec.protocol}` · `{spec.budget}` budget · "
        f"{'mean of seeds' if len(row.runs) > 1 else 'seed'} {seeds} · {cost(row)}",
        data_note(spec.data),
        caveat(spec),
        *_figures(row, positive),
        _other_figures(row),
        f"![Confusion, ROC, calibration, training and tuning]({page_name(row)}.svg)",
        "## Folds and tuning",
        _tuning_summary(row),
        _folds(row),
        _constants(row),
        "## Reproduce",
        code("\n".join(command_for(run.spec) for run in row.runs)),
        f"with this as `space.yaml`:\n\n{space}" if spec.own_space else "",
        _runs(row),
    )


def inclusive_accuracy(row: Row) -> float:
    """Returns an open-world row's mean accuracy over folds, with each query counted in its own class's mean."""
    return float(np.mean([np.mean(np.equal(fold.labels, fold.predicted_inclusive or [])) for fold in row.folds]))


def _figures(row: Row, positive: int | None) -> list[str]:
    performance = performance_of(row, positive)
    blocks = ["Figures have 95% intervals, and shares are in percent.", *map(escape, performance.notes)]
    for header, lines in performance.tables():
        blocks.append(table(header, [[escape(first), *cells] for first, *cells in lines]))
    return blocks


def _other_figures(row: Row) -> str:
    fit, predict = (np.mean([getattr(fold, name) for fold in row.folds]) for name in ("fit_seconds", "predict_seconds"))
    notes = [] if row.spec.imported else [f"A fold's final fit takes {fit:.1f} s, and its predictions {predict:.2f} s."]
    if (error := row.metric("calibration_error")) is not None:
        notes.insert(0, f"Calibration error is {percent(error)}%.")
    if row.protocol.tests_unseen_classes:
        inclusive = percent(inclusive_accuracy(row))
        notes.append(f"With each query left in its class's mean, accuracy over folds is {inclusive}%.")
    return " ".join(notes)


def _tuning_summary(row: Row) -> str:
    trials = [trial for fold in row.folds for trial in fold.trials]
    if not trials:
        return "Nothing was tuned."
    states = ", ".join(f"{count} {state}" for state, count in sorted(Counter(trial.state for trial in trials).items()))
    gains = [
        best.value - first
        for fold in row.folds
        if (best := fold.best_trial) and best.value is not None and (first := fold.trials[0].value) is not None
    ]
    gained = ""
    if gains:
        metric = METRICS[row.spec.metric]
        gain = score_text(float(np.mean(gains)), metric, " points")
        gained = f" Over the defaults, tuning gained {gain} of inner {metric.title}."
    return (
        f"{row.spec.trials} trials a fold: {states}.{gained} The best of several trials flatters itself; "
        "compare with a run at `--trials 0` for the gain on test images."
    )


def _folds(row: Row) -> str:
    names = [name for name, item in row.spec.space.items() if isinstance(item, dict)]
    inner_header = ["inner, defaults", "inner, chosen"] if names else []
    lines, metric = [], METRICS[row.spec.metric]
    for run in row.runs:
        for fold in run.folds:
            best = fold.best_trial
            values = [fold.trials[0].value, best.value] if best else [None] * len(inner_header)
            inner = [score_text(value and metric.sign * value, metric) for value in values]
            label = f"{fold.fold}, seed {run.spec.seed}" if len(row.runs) > 1 else fold.fold
            chosen = [_value(fold.params.get(name)) for name in names]
            lines.append(
                [label, score_text(fold.metrics[metric.name], metric), *inner, *chosen, duration(fold.seconds)]
            )
    return table(["fold", f"test {metric.title}", *inner_header, *map(escape, names), "time"], lines)


def _constants(row: Row) -> str:
    space = sorted(row.spec.space.items())
    fixed = [f"{escape(name)} {_value(item)}" for name, item in space if not isinstance(item, dict | list)]
    return f"Fixed: {', '.join(fixed)}." if fixed else ""


def _value(value: Scalar) -> str:
    return f"{value:.3g}" if isinstance(value, float) else escape(value)


def _runs(row: Row) -> str:
    lines = [_run_line(run, "ranked") for run in row.runs]
    lines += [_run_line(run, "run again since" if same_code(run.spec, row.spec) else "older code") for run in row.older]
    return table(["result", "standing", "accuracy", "finished", "commit", "hardware"], lines, left=(0, 1, 3, 4, 5))


def _run_line(run: Result, standing: str) -> list[str]:
    sources = [fold.provenance for fold in run.folds]
    commits = ", ".join(sorted({source.commit or NOTHING for source in sources}))
    hardware = "; ".join(sorted(set(map(_hardware, sources))))
    link, day = f"[{run.id}](../results/{run.id}.json)", finished_at(run).date().isoformat()
    return [link, standing, percent(run.metrics["accuracy"]), day, escape(commits), escape(hardware)]


def _hardware(source: Provenance) -> str:
    text = f"{source.hardware}, {source.threads} thread(s) a fold"
    return f"{text}, {source.precision}" if source.precision else text
