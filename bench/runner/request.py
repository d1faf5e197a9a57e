"""What a user asks for: one run's options, or a suite, which is a YAML list of them."""

import itertools
import math
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from bench.data.protocols import DEFAULT_PROTOCOL
from bench.errors import BenchError, explain, unknown
from bench.files import user_path
from bench.results.schema import Budget
from bench.yaml_files import read_yaml


@dataclass(frozen=True, config=ConfigDict(extra="forbid", coerce_numbers_to_str=True))
class Request:
    """The options of `bench run`, which docs/commands.md describes."""

    method: str
    aug: str | None = None
    data: str | Path | None = None
    protocol: str = DEFAULT_PROTOCOL
    budget: Budget | None = None
    trials: NonNegativeInt | None = None
    set: dict[str, Any] = field(default_factory=dict)
    space: str | Path | dict[str, Any] | None = None
    seed: int = 0
    split_seed: int = 0
    train_share: Annotated[float, Field(gt=0, le=1)] = 1.0
    skip_bad: bool = False
    ignore_copies: bool = False
    folds: list[int] | None = None
    device: str | None = None
    workers: PositiveInt | None = None
    ray: str | None = None
    track: bool = True
    force: bool = False
    label: str | None = None
    patient: str | None = None
    test: str | Path | None = None
    metric: str | None = None
    positive: str | None = None
    time_limit: str | None = None


SHIPPED = {path.stem: path for path in sorted((Path(__file__).parents[1] / "suites").glob("*.yaml"))}
_MAX_RUNS = 10_000
_REQUEST = TypeAdapter(Request)
_MAY_BE_LISTS = ("data", "method", "aug", "protocol", "budget", "seed", "split_seed", "train_share")


def read_suite(suite: str | Path, overrides: dict[str, Any]) -> list[Request]:
    """Returns every run that a suite lists. A list of values stands for a run with each."""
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
