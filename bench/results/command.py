"""The command that repeats a run. It is rebuilt from the spec, so it holds no local path."""

import json
import shlex

from bench.data.cards import card_named
from bench.data.protocols import EXTERNAL
from bench.results.schema import Spec


def command_for(spec: Spec) -> str:
    """Returns the command line that repeats this run."""
    words = ["run", "--method", spec.method, "--aug", spec.aug, "--protocol", spec.protocol, "--budget", spec.budget]
    if spec.imported:
        words = ["import", "PREDICTIONS.csv", "--name", spec.method, "--protocol", spec.protocol]
    card = card_named(spec.data.key)
    if card is None or not card.is_default:
        words += ["--data", card.source if card else "YOUR_DATA"]
    return shlex.join(["bench", *words, *own_options(spec)])


def own_options(spec: Spec) -> list[str]:
    """Returns the command-line options that set a run apart from its method's usual one."""
    words, about = [], spec.data.about
    options = {
        "--label": about and about.label,
        "--patient": about and about.patient,
        "--test": "YOUR_TEST_DATA" if spec.protocol == EXTERNAL else None,
        "--metric": spec.own_metric,
        "--positive": about and about.positive,
        "--trials": spec.own_trials,
        "--space": spec.own_space and "space.yaml",
        "--seed": spec.seed or None,
        "--split-seed": spec.split_seed or None,
        "--shares": None if spec.train_share == 1 else spec.train_share,
    }
    for option, value in options.items():
        if value is not None:
            words += [option, str(value)]
    for setting in settings_of(spec):
        words += ["--set", setting]
    if spec.skip_bad:
        words.append("--skip-bad")
    if ignores_copies(spec):
        words.append("--ignore-copies")
    return words


def settings_of(spec: Spec) -> list[str]:
    """Returns what `--set` gave, each as KEY=VALUE."""
    fixed = sorted(spec.fixed.items())
    return [f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in fixed]


def ignores_copies(spec: Spec) -> bool:
    """Tells whether it takes `--ignore-copies` to repeat a run. Format 1's search found fewer copies than today's."""
    return not spec.group_copies or (spec.data.about is None and spec.data.is_ungrouped)
