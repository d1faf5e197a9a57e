"""A suite: a YAML list of runs."""

import itertools
import math
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bench.errors import BenchError, explain, unknown
from bench.files import user_path
from bench.runner.request import Request
from bench.yaml_files import read_yaml

SHIPPED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "suites").glob("*.yaml"))}
_MAX_RUNS = 10_000
_REQUEST = TypeAdapter(Request)
_MAY_BE_LISTS = ("method", "aug", "protocol", "budget", "seed", "split_seed", "train_share")


def read_suite(suite: str | Path, overrides: dict[str, Any]) -> list[Request]:
    """Every run that the file lists. A list of values stands for a run with each."""
    path = SHIPPED.get(str(suite), user_path(suite))
    if not path.suffix and not path.is_file():
        raise BenchError(f"{unknown('suite', str(suite), SHIPPED)} Or give a YAML file.")
    entries = read_yaml(path, "suite")
    if not (isinstance(entries, list) and entries and all(isinstance(entry, dict) for entry in entries)):
        raise BenchError(f"{path} must be a list of runs, each such as `- {{method: resnet18, aug: ria}}`.")
    requests: list[Request] = []
    for number, entry in enumerate(entries, 1):
        options = {str(name).replace("-", "_"): value for name, value in entry.items()}
        if len(options) < len(entry):
            raise BenchError(f"{path}, run {number}: an option is given twice, with - and with _. Keep one.")
        options |= overrides
        if isinstance(entry.get("set"), dict):
            options["set"] = entry["set"] | overrides.get("set", {})
        lists = {name: options[name] for name in _MAY_BE_LISTS if isinstance(options.get(name), list)}
        if empty := [name for name, values in lists.items() if not values]:
            raise BenchError(f"{path}, run {number}: {empty[0]} is an empty list, so nothing would run. Give a value.")
        if len(requests) + math.prod(map(len, lists.values())) > _MAX_RUNS:
            raise BenchError(f"{path} lists more than the limit of {_MAX_RUNS:,} runs. Shorten its lists.")
        for values in itertools.product(*lists.values()):
            try:
                requests.append(_REQUEST.validate_python(options | dict(zip(lists, values, strict=True))))
            except ValidationError as error:
                raise BenchError(
                    f"{path}, run {number}: {explain(error)}. Its keys are the options of `bench run`."
                ) from error
    return requests
