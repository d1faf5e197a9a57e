"""Runs the recipes of recipes.yaml on the four development datasets, in two folds, and prints their scores.

python development/compare.py [FOLDER_OF_THE_DATASET_CARDS]

Finished runs are not repeated. They need a GPU: on two cores they would take days.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from bench.api.runs import run_request
from bench.methods.lookup import find_method
from bench.results.schema import Result
from bench.runner.plan import usual_space
from bench.runner.request import Request
from bench.workspace import Workspace

HERE = Path(__file__).resolve().parent
DATASETS = {"X-rays": 1.0, "busi": 1.0, "herlev": 1.0, "knee": 0.35}
"""The share of each one's training images that is used, so that all are of about one size."""
Recipe = dict[str, Any]


def recipes() -> Iterator[tuple[Recipe, Recipe]]:
    """Yields each recipe as it is written, and with its family's base values."""
    for family in yaml.safe_load((HERE / "recipes.yaml").read_text()).values():
        for recipe in family["recipes"]:
            yield recipe, family["base"] | recipe


def request_of(recipe: Recipe, dataset: str, cards: Path) -> Request:
    """Returns a recipe's run. A tuned recipe starts from its values, and searches the budget's ranges."""
    values = dict(recipe)
    method, trials = values.pop("method"), values.pop("trials", 0)
    space = None
    if trials:
        tuned = usual_space(find_method(method), "quick").tuned
        ranges = {name: item.model_dump() for name, item in tuned.items()}
        for name in ranges.keys() & values.keys():
            ranges[name]["default"] = default = values.pop(name)
            if "low" in ranges[name]:
                ranges[name]["low"] = min(ranges[name]["low"], default)
        space = {"params": ranges}
    data = None if dataset == "X-rays" else cards / f"{dataset}.yaml"
    options = {"set": values, "space": space, "train_share": DATASETS[dataset], "track": False}
    return Request(method, data=data, protocol="cv2", budget="quick", trials=trials, **options)


def line(recipe: Recipe, results: list[Result]) -> str:
    """Returns a table's line, with the Brier score and the accuracy on each dataset, and then their means."""
    scores = np.array([[result.metrics["brier"], result.metrics["accuracy"]] for result in results])
    cells = [f"{brier:.3f}, {accuracy:.1%}" for brier, accuracy in (*scores, scores.mean(axis=0))]
    changes = " ".join(f"{name}={value}" for name, value in recipe.items() if name != "method")
    return f"| `{recipe['method']}` {changes} | {' | '.join(cells)} |"


def main() -> None:
    """Prints a Markdown table with a line for each recipe."""
    cards, workspace = Path(sys.argv[1]) if sys.argv[1:] else HERE.parent / "datasets", Workspace.from_environment()
    print(f"| recipe | {' | '.join(DATASETS)} | mean |\n| --- |{' ---: |' * (len(DATASETS) + 1)}")
    for written, recipe in recipes():
        print(line(written, [run_request(workspace, request_of(recipe, name, cards)) for name in DATASETS]), flush=True)


if __name__ == "__main__":
    main()
