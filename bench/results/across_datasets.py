"""Recipes compared over several datasets, by their ranks (Demšar 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench.hashing import digest
from bench.results.intervals import Interval, percentile_interval
from bench.results.metrics import Metric
from bench.results.rows import Row


@dataclass(frozen=True)
class Standing:
    """One recipe over all the datasets. Its intervals come from resampling each dataset's groups."""

    rows: list[Row]
    """Its row on each dataset."""
    mean_rank: float
    rank_interval: Interval
    mean_distance: float
    """From the best of these recipes on each dataset."""
    distance_interval: Interval


@dataclass(frozen=True)
class AcrossDatasets:
    """The recipes that were run on every dataset, best first."""

    standings: list[Standing]
    friedman_p: float | None
    """None with fewer than three recipes."""
    critical_difference: float
    """Nemenyi's, of two mean ranks, at the 5% level."""


def recipe_of(row: Row) -> str:
    """Returns a digest of what is the same in one recipe's rows on different datasets."""
    return digest(row.spec.model_dump(include={"method", "aug", "budget", "fixed", "own_space", "own_trials"}))


def across_datasets(rankings: Sequence[tuple[Metric, list[Row]]]) -> AcrossDatasets | None:
    """Compares the recipes in each dataset's ranked rows. Returns None unless all the datasets share two."""
    from scipy import stats

    if not rankings:
        return None
    by_recipe = [{recipe_of(row): row for row in reversed(rows)} for _, rows in rankings]
    shared = [recipe for recipe in by_recipe[0] if all(recipe in found for found in by_recipe)]
    if len(shared) < 2:
        return None
    # Shaped (datasets, recipes, 1 + resamples), with higher better. The first of the last axis is the true score.
    scores = np.array(
        [
            [metric.sign * _scores(found[recipe], metric) for recipe in shared]
            for (metric, _), found in zip(rankings, by_recipe, strict=True)
        ]
    )
    ranks = stats.rankdata(-scores, axis=1).mean(axis=0)
    distances = (scores.max(axis=1, keepdims=True) - scores).mean(axis=0)
    standings = [
        Standing(
            [found[recipe] for found in by_recipe],
            float(rank[0]),
            percentile_interval(rank[1:]),
            float(distance[0]),
            percentile_interval(distance[1:]),
        )
        for recipe, rank, distance in zip(shared, ranks, distances, strict=True)
    ]
    count, p = len(shared), None
    if count > 2:
        p = float(stats.friedmanchisquare(*scores[..., 0].T).pvalue) if np.ptp(scores[..., 0], axis=1).any() else 1.0
    spread = stats.studentized_range.ppf(0.95, count, np.inf) / np.sqrt(2)
    critical = float(spread * np.sqrt(count * (count + 1) / (6 * len(rankings))))
    return AcrossDatasets(sorted(standings, key=lambda one: (one.mean_rank, one.mean_distance)), p, critical)


def _scores(row: Row, metric: Metric) -> np.ndarray:
    return np.append(row.metric(metric.name) or 0.0, row.sample.resampled(metric).round(10))
