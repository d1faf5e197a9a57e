"""A model's figures, each with its interval: overall, for each class, and for each value of a table's column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bench.errors import BenchError, unknown
from bench.results.intervals import Interval, Sample, percentile_interval, share_with_interval
from bench.results.metrics import METRICS, Metric, Predictions
from bench.results.number_phrases import score_text, span
from bench.results.rows import Row, latest_data

if TYPE_CHECKING:
    import pandas as pd

ALL = "all"
LIKELIER, CHOSEN = "likelier class", "chosen threshold"
MOST_CLASSES_WITH_AUC = 30
_MOST_SUBGROUPS = 50
_NEGATIVE = re.compile(r"0|-|false|(no|non|not|neg|negative|normal|benign|healthy|control|absent|others?)([\W_].*)?")
_CLINICAL = ("sensitivity", "specificity", "PPV", "NPV")
_AUC = METRICS["macro_auc"]


@dataclass(frozen=True)
class Figure:
    """One figure, with its 95% interval."""

    subgroup: str
    """`all`, or a column's value."""
    of: str
    """A class, or for two classes the rule that predicts. It is empty for a figure of all classes."""
    name: str
    value: float
    low: float
    high: float
    images: int
    """How many it rests on, each counted once."""

    def __str__(self) -> str:
        metric = next((metric for metric in METRICS.values() if metric.title == self.name), None)
        if self.value != self.value:
            return score_text(None)
        return f"{score_text(self.value, metric)} ({span(Interval(self.low, self.high), metric)})"


@dataclass(frozen=True, repr=False)
class Performance:
    """The figures of one row, or of one model on labelled images."""

    name: str
    positive: str | None
    """The positive class, if there are two."""
    figures: list[Figure]
    notes: list[str]

    @classmethod
    def of(
        cls, name: str, classes: Sequence[str], positive: int | None, figures: list[Figure], thresholds: Sequence[float]
    ) -> "Performance":
        """Returns the figures with notes on the positive class, and on the thresholds of the second class."""
        if positive is None:
            return cls(name, None, figures, [])
        notes = [f"The positive class is {classes[positive]}."]
        if chances := [threshold if positive else 1 - threshold for threshold in thresholds]:
            extent = " to ".join(dict.fromkeys(f"{chance:.2f}" for chance in (min(chances), max(chances))))
            notes.append(
                f"The threshold, a probability of {extent}, was chosen on inner validation for balanced accuracy. "
                "All other figures predict the likelier class."
            )
        return cls(name, classes[positive], figures, notes)

    def __repr__(self) -> str:
        overall = [f"{one.name} {one}" for one in self.figures if one.subgroup == ALL and not one.of]
        return f"<Performance of {self.name}: {', '.join(overall[:4])}>"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each figure."""
        import pandas as pd

        return pd.DataFrame(self.figures)

    def tables(self) -> list[tuple[list[str], list[list[str]]]]:
        """Returns the header and lines of each table: overall, by rule if there are two classes, and by class."""
        by_header: dict[tuple[str, ...], list[list[str]]] = {}
        lines: dict[tuple[str, str, bool], list[Figure]] = {}
        for figure in self.figures:
            lines.setdefault((figure.subgroup, figure.of, figure.name in _CLINICAL), []).append(figure)
        has_subgroups = any(figure.subgroup != ALL for figure in self.figures)
        for (subgroup, of, is_clinical), figures in lines.items():
            labels = {"subgroup": subgroup} if has_subgroups else {}
            if of:
                labels["predicting by" if is_clinical else "class"] = of
            header = (*labels, "images", *(figure.name for figure in figures))
            by_header.setdefault(header, []).append([*labels.values(), f"{figures[0].images:,}", *map(str, figures)])
        return [(list(header), cells) for header, cells in by_header.items()]


def positive_class(classes: Sequence[str], labels: np.ndarray, stated: str | None) -> int | None:
    """Returns which of two classes is the positive one, or None if there are more.

    Unless it is stated, it is the one that is not called something like normal, or else the rarer.
    """
    if stated is not None:
        if len(classes) != 2:
            raise BenchError(f"--positive is for two classes, and there are {len(classes)}. Leave it out.")
        spellings = [name.casefold() for name in classes]
        if stated.casefold() not in spellings:
            raise unknown("positive class", stated, classes)
        return spellings.index(stated.casefold())
    if len(classes) != 2:
        return None
    is_negative = [bool(_NEGATIVE.fullmatch(name.casefold())) for name in classes]
    if sum(is_negative) == 1:
        return is_negative.index(False)
    return int(np.count_nonzero(labels == 1) <= np.count_nonzero(labels == 0))


def youden_threshold(labels: np.ndarray, second: np.ndarray) -> float:
    """Returns the probability of the second class above which to predict it, for the best balanced accuracy.

    It lies midway between two scores. Of equally good ones, it is the nearest to one half.
    """
    levels = np.unique(second)
    if len(levels) < 2 or len(set(labels.tolist())) < 2:
        return 0.5
    candidates = (levels[1:] + levels[:-1]) / 2
    below = [np.sort(second[labels == label]).searchsorted(candidates) / np.sum(labels == label) for label in (0, 1)]
    best = candidates[np.isclose(below[0] - below[1], (below[0] - below[1]).max())]
    return float(best[np.abs(best - 0.5).argmin()].round(8))


def positive_of(rows: Sequence[Row]) -> int | None:
    """Returns the positive class of these rows' dataset: the last that was stated, or else the usual one."""
    stating = [run for row in rows for run in row.runs if run.spec.data.about and run.spec.data.about.positive]
    about = latest_data(stating).about if stating else None
    return positive_class(rows[0].classes, rows[0].sample.seeds[0].labels, about.positive if about else None)


def performance_of(row: Row, positive: int | None, subgroups: np.ndarray | None = None) -> Performance:
    """Returns a row's figures. `subgroups` has a value for each of a seed's predictions."""
    figures = figures_of(row.sample, row.classes, positive, row.thresholds, subgroups)
    chosen = [] if row.thresholds is None else np.unique(row.thresholds).tolist()
    return Performance.of(row.name, row.classes, positive, figures, chosen)


def clinical_lines(rows: Sequence[Row], positive: int) -> tuple[list[str], list[list[str]]]:
    """Returns a header, and a line for each row of two classes: at its chosen threshold, if it has one."""
    lines = []
    for row in rows:
        rule, sample = list(_rules(row.sample, row.thresholds).items())[-1]
        auc = Figure(ALL, "", _AUC.title, float(row.sample.value(_AUC.of)), *row.sample.interval(_AUC), 0)
        lines.append([row.name, rule, *map(str, (*_clinical(sample, positive, ALL, rule), auc))])
    return ["row", "predicting by", *_CLINICAL, _AUC.title], lines


def figures_of(
    sample: Sample,
    classes: Sequence[str],
    positive: int | None,
    thresholds: Sequence[np.ndarray] | None = None,
    subgroups: np.ndarray | None = None,
) -> list[Figure]:
    """Returns all the figures of a sample. `thresholds`, for each seed, and `subgroups` have a value a prediction."""
    rules = _rules(sample, thresholds)
    parts = {ALL: np.ones(len(sample.groups), dtype=bool)}
    if subgroups is not None:
        if len(names := np.unique(subgroups).tolist()) > _MOST_SUBGROUPS:
            raise BenchError(f"The column has {len(names):,} values, past the limit of {_MOST_SUBGROUPS}. Bin them.")
        parts |= {name: subgroups == name for name in names}
    figures: list[Figure] = []
    for subgroup, chosen in parts.items():
        part = sample if chosen.all() else sample.take(chosen)
        figures += _overall(part, subgroup)
        if positive is not None:
            for rule, predicting in rules.items():
                figures += _clinical(predicting.take(chosen), positive, subgroup, rule)
        figures += _by_class(part, classes, subgroup)
    return figures


def _rules(sample: Sample, thresholds: Sequence[np.ndarray] | None) -> dict[str, Sample]:
    """Returns the sample as each rule predicts it."""
    if thresholds is None:
        return {LIKELIER: sample}
    return {LIKELIER: sample, CHOSEN: replace(sample, seeds=list(map(_thresholded, sample.seeds, thresholds)))}


def _clinical(sample: Sample, positive: int, subgroup: str, rule: str) -> Iterator[Figure]:
    """Yields the sensitivity, specificity, PPV and NPV."""
    images = len(set(sample.images))
    among = [(kind, label) for kind in ("labels", "predicted") for label in (positive, 1 - positive)]
    for name, (kind, label) in zip(_CLINICAL, among, strict=True):
        value, interval = _share_right(sample, kind, label)
        yield Figure(subgroup, rule, name, value, *interval, images)


def _thresholded(seed: Predictions, thresholds: np.ndarray) -> Predictions:
    assert seed.probabilities is not None
    return replace(seed, predicted=(seed.probabilities[:, 1] > thresholds).astype(int))


def _overall(sample: Sample, subgroup: str) -> Iterator[Figure]:
    first, images = sample.seeds[0], len(set(sample.images))
    for metric in METRICS.values():
        if _is_shown(metric, first):
            value = float(sample.value(metric.of))
            interval = sample.interval(metric) if value == value else Interval(value, value)
            yield Figure(subgroup, "", metric.title, value, *interval, images)


def _is_shown(metric: Metric, predictions: Predictions) -> bool:
    if metric.name == "quadratic_kappa":
        return predictions.grades is not None and predictions.n_classes > 2
    if metric is _AUC and predictions.n_classes > MOST_CLASSES_WITH_AUC:  # its bootstrap would take minutes
        return False
    return bool(metric.title) and not (metric.needs_probabilities and predictions.probabilities is None)


def _by_class(sample: Sample, classes: Sequence[str], subgroup: str) -> Iterator[Figure]:
    resampled = {"F1": lambda seed: np.where(seed.support > 0, seed.f1, np.nan)}
    if _is_shown(_AUC, sample.seeds[0]) and len(classes) > 2:
        resampled["AUC"] = lambda seed: seed.auc
    estimates = {name: (sample.value(figure), sample.bootstrap(figure)) for name, figure in resampled.items()}
    for label, name in enumerate(classes):
        images = len(set(sample.images[sample.seeds[0].labels == label]))
        for title, kind in (("precision", "predicted"), ("recall", "labels")):
            value, interval = _share_right(sample, kind, label)
            yield Figure(subgroup, name, title, value, *interval, images)
        for title, (values, resamples) in estimates.items():
            yield Figure(subgroup, name, title, float(values[label]), *percentile_interval(resamples[:, label]), images)


def _share_right(sample: Sample, kind: str, label: int) -> tuple[float, Interval]:
    """Returns the share that is right of the images whose `labels`, or whose `predicted` classes, are this one."""
    counted = sample.value(lambda seed: getattr(seed, kind) == label)
    right = sample.value(lambda seed: (seed.labels == label) & (seed.predicted == label))
    hits, counts = (np.bincount(sample.members, values * sample.shares) for values in (right, counted))
    return share_with_interval(hits, counts)
