"""What a row's tuning searched and chose, in words."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.report.markdown import bullets, escape
from bench.results.metrics import METRICS
from bench.results.number_phrases import score_text
from bench.results.rows import Row
from bench.results.schema import Fold, Scalar, best_of

_ENDINGS = {"complete": "finished", "failed": "failed", "pruned": "were stopped early for lagging behind"}


def tuning_blocks(row: Row) -> list[str]:
    """Returns Markdown blocks on what was searched, what was chosen, and how often the defaults won."""
    space = sorted(row.spec.space.items())
    fixed = [f"{escape(name)} {escape(value_text(item))}" for name, item in space if not isinstance(item, dict | list)]
    constants = f"Fixed: {', '.join(fixed)}." if fixed else ""
    if not any(fold.trials for fold in row.folds):
        return [f"Nothing was tuned. {constants}".strip()]
    metric = METRICS[row.spec.inner_metric]
    explained = (
        f"Each fold tried {row.spec.trials} sets of values, the defaults first. A trial's **inner** score is its "
        f"{metric.title} on images held out from the fold's own training part, never on the test images."
    )
    searched = (_searched(name, item, row.folds) for name, item in space if isinstance(item, dict))
    return [explained, bullets(searched), _outcome(row), constants]


def value_text(value: Scalar) -> str:
    """Returns a parameter's value, to three significant figures if it is a fraction."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _searched(name: str, item: dict[str, Any], folds: Sequence[Fold]) -> str:
    values: list[Any] = [fold.params[name] for fold in folds if name in fold.params]
    counts = Counter(map(value_text, values)).most_common()
    chosen = ", ".join(f"{value} in {count}" for value, count in counts) + " fold(s)"
    if "choices" in item:
        offered = f"one of {', '.join(map(value_text, item['choices']))}"
    else:
        offered = f"from {value_text(item['low'])} to {value_text(item['high'])}"
        if len(counts) > 3:
            chosen = f"{value_text(min(values))} to {value_text(max(values))}, with a median of {np.median(values):.3g}"
    text = f"{offered}, by default {value_text(item['default'])}. Chosen: {chosen}."
    return f"**{escape(name)}**: {escape(text)}"


def _outcome(row: Row) -> str:
    chosen = [(fold, best) for fold in row.folds if (best := fold.best_trial)]
    reasons = Counter(_why_the_defaults_won(fold) for fold, best in chosen if best.number == 0)
    text = f"The defaults won in {reasons.total()} of {len(row.folds)} folds"
    text += f": {'; '.join(f'in {count}, {reason}' for reason, count in reasons.most_common())}." if reasons else "."
    states = Counter(trial.state for fold in row.folds for trial in fold.trials)
    text += f" Of all the trials, {', '.join(f'{count} {_ENDINGS[state]}' for state, count in sorted(states.items()))}."
    gains = [(best.value or 0) - first for fold, best in chosen if (first := fold.trials[0].value) is not None]
    if any(gains):
        gain = score_text(float(np.mean(gains)), METRICS[row.spec.inner_metric], " points")
        text += (
            f" The chosen values gained {gain} of inner score on average. The best of several trials flatters itself; "
            "compare with a run at `--trials 0` for the gain on test images."
        )
    return text


def _why_the_defaults_won(fold: Fold) -> str:
    if (best := best_of(fold.trials)) and best.number != 0:
        return "a better trial's lead was within the reach of luck"
    if any(trial.state == "complete" for trial in fold.trials[1:]):
        return "no other trial scored higher"
    return "no other trial finished"
