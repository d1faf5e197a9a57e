"""Building result documents, and refusing those that cannot be trusted."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from bench.data.images import Labelled
from bench.errors import BenchError, explain
from bench.files import read_regular, versioned_json
from bench.hashing import digest
from bench.results.metrics import METRICS, Predictions, grades_of, summarise
from bench.results.schema import FORMAT, Fold, Metrics, Provenance, Result, Spec, fold_digest


def assemble_result(
    spec: Spec, classes: Iterable[str], folds: Iterable[Fold], requested: datetime | None = None
) -> Result:
    """Returns the result that holds these folds, with its metrics computed over all of them."""
    names, ordered = list(classes), sorted(folds, key=lambda fold: fold.fold)
    metrics = summarise(Predictions.of(ordered, len(names), grades_of(names, spec.grades)))
    version = FORMAT if requested or spec.data.about or any(fold.threshold is not None for fold in ordered) else 1
    return Result(
        format=version, id=spec.id, classes=names, spec=spec, metrics=metrics, folds=ordered, requested=requested
    )


def fold_of(number: int, test: Labelled, predictions: Predictions, provenance: Provenance, **details: Any) -> Fold:
    """Returns a fold of these predictions. `details` are its other fields, which are otherwise empty."""
    empty: dict[str, Any] = {"params": {}, "trials": [], "curves": {}, "fit_seconds": 0, "predict_seconds": 0}
    return Fold(
        fold=number,
        metrics=summarise(predictions),
        provenance=provenance,
        images=list(test.images.ids),
        groups=test.groups.tolist(),
        labels=test.labels.tolist(),
        predicted=predictions.predicted.tolist(),
        probabilities=None if predictions.probabilities is None else predictions.probabilities.tolist(),
        **empty | details,
    )


def merge(known: Result | None, other: Result) -> Result:
    """Returns the union of two parts of one run. A fold that is already known stays as it is."""
    if known is None:
        return other
    folds = {fold.fold: fold for fold in (*other.folds, *known.folds)}
    requested = max(filter(None, (known.requested, other.requested)), default=None)
    if len(folds) == len(known.folds) and requested == known.requested:
        return known
    spec = known.spec if requested == known.requested or other.spec.data.about is None else other.spec
    return assemble_result(spec, known.classes, folds.values(), requested)


def serialise(result: Result) -> str:
    """Returns the text of a result's file: one line of JSON."""
    return result.model_dump_json() + "\n"


def read_result(path: Path) -> Result:
    """Reads and verifies a result's file. Raises BenchError if it is unreadable or unsound."""
    try:
        return parse_result(read_regular(path), str(path))
    except OSError as error:
        raise BenchError(f"Cannot read the result {path}: {error.strerror}.") from error


def parse_result(data: bytes, name: str) -> Result:
    """Returns the verified result in these bytes. Errors call it `name`."""
    try:
        return _verified(Result.model_validate(versioned_json(data, name, FORMAT)))
    except (ValueError, RecursionError) as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise BenchError(f"{name} is not a sound result ({reason}). Restore it, or move it away.") from error


def _verified(result: Result) -> Result:
    """Returns the result with all of today's metrics. Those that it stores must agree with its predictions."""
    n_classes, expected = len(result.classes), result.spec.data.folds
    if not 1 <= result.format <= FORMAT:
        raise ValueError(f"there is no format {result.format}")
    if result.id != result.spec.id or digest(result.classes) != result.spec.data.classes:
        raise ValueError("its id is not that of its spec and classes")
    if not {result.spec.metric, result.spec.inner_metric, result.spec.own_metric or "accuracy"} <= METRICS.keys():
        raise ValueError("its metric is unknown")
    grades = grades_of(result.classes, result.spec.grades)
    numbers = [fold.fold for fold in result.folds]
    if numbers != sorted(set(numbers)) or numbers[-1] >= len(expected):
        raise ValueError("its folds are misnumbered")
    folds = []
    for fold in result.folds:
        if fold_digest(fold.images, fold.labels, fold.groups) != expected[fold.fold]:
            raise ValueError(f"fold {fold.fold} has other images or labels than its spec")
        if not _predictions_agree(fold, n_classes, is_imported=result.spec.imported):
            raise ValueError(f"fold {fold.fold} has predictions that disagree with its classes or probabilities")
        predictions = Predictions.of([fold], n_classes, grades)
        metrics = _checked_metrics(fold.metrics, predictions, f"fold {fold.fold} has metrics that disagree")
        folds.append(fold if metrics == fold.metrics else fold.model_copy(update={"metrics": metrics}))
    metrics = _checked_metrics(result.metrics, Predictions.of(folds, n_classes, grades), "its metrics disagree")
    return result.model_copy(update={"folds": folds, "metrics": metrics})


def _predictions_agree(fold: Fold, n_classes: int, *, is_imported: bool) -> bool:
    """Tells whether they name classes, and the likeliest ones. Imported ones may follow a threshold of their own."""
    if max(fold.predicted + (fold.predicted_inclusive or [])) >= n_classes:
        return False
    if fold.probabilities is None:
        return True
    if any(len(row) != n_classes for row in fold.probabilities):
        return False
    table = np.array(fold.probabilities)
    chosen = table[np.arange(len(table)), fold.predicted]
    are_distributions = (table >= 0).all() and np.allclose(table.sum(axis=1), 1, atol=1e-3)
    return bool(are_distributions and (is_imported or (chosen == table.max(axis=1)).all()))


def _checked_metrics(stored: Metrics, predictions: Predictions, complaint: str) -> Metrics:
    """Checks the stored metrics against the predictions, and returns them with any missing ones derived."""
    actual = summarise(predictions)
    shared = stored.keys() & actual.keys()
    ours, theirs = (np.array([values[name] for name in shared], dtype=float) for values in (actual, stored))
    if not np.allclose(ours, theirs, rtol=0, atol=1e-8, equal_nan=True):
        raise ValueError(f"{complaint} with its predictions")
    return {name: stored.get(name, value) for name, value in actual.items()}
