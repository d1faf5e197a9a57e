"""The page of one row."""

import re

import numpy as np
import yaml

from bench.console import duration
from bench.report.earlier import EARLIER_RECIPE, has_earlier_recipe
from bench.report.glossary import key, method_sentence
from bench.report.markdown import bullets, code, escape, page, table
from bench.report.phrases import caveat, changes_text, cost, data_note, page_name
from bench.report.tuning_text import tuning_blocks
from bench.results.command import command_for
from bench.results.metrics import METRICS
from bench.results.number_phrases import NOTHING, percent, score_text
from bench.results.performance import performance_of
from bench.results.rows import Row, finished_at, same_code
from bench.results.schema import Provenance, Result

_LINE_LENGTH = 88


def row_page(row: Row, positive: int | None) -> str:
    """Returns a row's page in Markdown: its method, figures, tuning, and the commands that repeat it."""
    spec = row.spec
    seeds = ", ".join(str(run.spec.seed) for run in row.runs)
    space = code(yaml.safe_dump(spec.own_space, sort_keys=False))
    changes = changes_text(spec) and f" It differs from its budget's recipe in {escape(changes_text(spec))}."
    return page(
        f"# {escape(row.name)}",
        f"[Leaderboard](../README.md) · {escape(spec.data.name)} · `{spec.protocol}` · `{spec.budget}` budget · "
        f"{'mean of seeds' if len(row.runs) > 1 else 'seed'} {seeds} · {cost(row)}",
        f"{method_sentence(spec)}{changes} It was tested by {row.protocol.description}. {data_note(spec.data)}",
        key([spec]),
        caveat(spec),
        EARLIER_RECIPE if has_earlier_recipe(spec) else "",
        "## Figures",
        *_figures(row, positive),
        _other_figures(row),
        f"![Confusion, ROC, calibration, training and tuning]({page_name(row)}.svg)",
        "## Tuning",
        *tuning_blocks(row),
        "## Folds",
        _folds(row),
        "## Reproduce",
        code("\n".join(_wrapped(command_for(run.spec)) for run in row.runs)),
        f"with this as `space.yaml`:\n\n{space}" if spec.own_space else "",
        _runs(row),
    )


def inclusive_accuracy(row: Row) -> float:
    """Returns an open-world row's mean accuracy over folds, with each query counted in its own class's mean."""
    return float(np.mean([np.mean(np.equal(fold.labels, fold.predicted_inclusive or [])) for fold in row.folds]))


def _figures(row: Row, positive: int | None) -> list[str]:
    performance = performance_of(row, positive)
    blocks = [" ".join(["Figures have 95% intervals, and shares are in percent.", *map(escape, performance.notes)])]
    for header, lines in performance.tables():
        if header[0] == "class":
            lines = [[escape(name), *cells] for name, *cells in lines]
            for columns in (range(4), [0, *range(4, len(header))]):  # two tables, to be narrow
                blocks.append(table([header[at] for at in columns], [[line[at] for at in columns] for line in lines]))
        else:  # turned, to be narrow
            titles, *turned = zip(header, *lines, strict=True)
            blocks.append(table(titles, [line for line in turned if line[0] != "images"]))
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


def _folds(row: Row) -> str:
    lines, metric, tuned_by = [], METRICS[row.spec.metric], METRICS[row.spec.inner_metric]
    inner_name = f"inner {tuned_by.title}" if row.spec.trial_metric else "inner"
    inner_header = [f"{inner_name}, defaults", f"{inner_name}, chosen", "trial"] if row.spec.trials else []
    for run in row.runs:
        for fold in run.folds:
            inner = [NOTHING] * len(inner_header)
            if best := fold.best_trial:
                values = (fold.trials[0].value, best.value)
                inner = [*(score_text(value and tuned_by.sign * value, tuned_by) for value in values), str(best.number)]
            label = f"{fold.fold}, seed {run.spec.seed}" if len(row.runs) > 1 else fold.fold
            lines.append([label, score_text(fold.metrics[metric.name], metric), *inner, duration(fold.seconds)])
    return table(["fold", f"test {metric.title}", *inner_header, "time"], lines)


def _wrapped(command: str) -> str:
    """Returns a command on lines that fit a page, each but the last ending in a backslash."""
    lines: list[str] = []
    for option in re.split(r" (?=--)", command) if "'" not in command else [command]:
        if lines and len(lines[-1]) + len(option) < _LINE_LENGTH:
            lines[-1] += f" {option}"
        else:
            lines.append(option)
    return " \\\n  ".join(lines)


def _runs(row: Row) -> str:
    lines = [_run_line(run, "ranked") for run in row.runs]
    lines += [_run_line(run, "run again since" if same_code(run.spec, row.spec) else "older code") for run in row.older]
    return bullets(lines)


def _run_line(run: Result, standing: str) -> str:
    sources = [fold.provenance for fold in run.folds]
    commits = ", ".join(sorted({source.commit or "unknown" for source in sources}))
    hardware = "; ".join(sorted(set(map(_hardware, sources))))
    return (
        f"[{run.id}](../results/{run.id}.json), {standing}: accuracy {percent(run.metrics['accuracy'])}%. "
        f"Finished {finished_at(run).date().isoformat()}, at commit {escape(commits)}, on {escape(hardware)}."
    )


def _hardware(source: Provenance) -> str:
    text = f"{source.hardware}, {source.threads} thread(s) a fold"
    return f"{text}, {source.precision}" if source.precision else text
