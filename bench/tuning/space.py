"""A search space: each parameter's value, or its default and range."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator

from bench.errors import BenchError, explain, unknown
from bench.results.schema import Scalar


class Range(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A number that is tuned between two bounds."""

    default: int | float
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be below high ({self.high})")
        if not self.low <= self.default <= self.high:
            raise ValueError(f"the default ({self.default}) must lie from low to high; give one that does")
        if self.log and self.low <= 0:
            raise ValueError("a log range needs low above 0")
        return self

    def offers(self, value: Scalar) -> bool:
        """Tells whether the value lies within the bounds."""
        return isinstance(value, int | float) and self.low <= value <= self.high

    def alternatives(self) -> list[Scalar]:
        """Returns the middles of those two thirds of the range that the default is farthest from, nearer first."""
        sixths = np.geomspace(self.low, self.high, 7) if self.log else np.linspace(self.low, self.high, 7)
        middles = sixths[1::2]
        distances = np.log(middles / self.default) if self.log else middles - self.default
        others = middles[np.abs(distances).round(9).argsort(kind="stable")[1:]].tolist()
        if isinstance(self.low, int):
            return [value for value in dict.fromkeys(map(round, others)) if value != self.default]
        return [min(max(float(f"{value:.3g}"), self.low), self.high) for value in others]


class Choice(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A value that is tuned among a few."""

    default: Scalar
    choices: list[Scalar]

    @model_validator(mode="after")
    def _offered(self) -> Self:
        if self.default not in self.choices:
            raise ValueError(f"the default ({self.default}) must be one of the choices; give one that is")
        return self

    def offers(self, value: Scalar) -> bool:
        """Tells whether the value is one of the choices."""
        return value in self.choices

    def alternatives(self) -> list[Scalar]:
        """Returns the choices other than the default."""
        return [value for value in self.choices if value != self.default]


Parameter = Range | Choice | Scalar
_SCALAR: TypeAdapter[Scalar] = TypeAdapter(Scalar, config=ConfigDict(allow_inf_nan=False))


@dataclass(frozen=True)
class Space:
    """A method's parameters, each fixed or tuned, with the number of trials and the metric that scores them."""

    params: dict[str, Parameter]
    """In the order in which they are sampled."""
    trials: int = 0
    metric: str = ""
    """It is empty if the dataset is to decide."""

    @property
    def defaults(self) -> dict[str, Scalar]:
        """Each parameter's fixed or default value."""
        return {name: item.default if isinstance(item, Range | Choice) else item for name, item in self.params.items()}

    @property
    def tuned(self) -> dict[str, Range | Choice]:
        """The parameters that have a range or choices."""
        return {name: item for name, item in self.params.items() if isinstance(item, Range | Choice)}

    def extremes(self) -> Iterator[dict[str, Scalar]]:
        """Yields the defaults, then the defaults with one parameter at each of its bounds or choices."""
        yield self.defaults
        for name, item in self.tuned.items():
            for value in item.choices if isinstance(item, Choice) else (item.low, item.high):
                yield self.defaults | {name: value}

    def first_trials(self, starts: Sequence[Mapping[str, Scalar]]) -> list[dict[str, Scalar]]:
        """Returns the tuned defaults, then each distinct start, less any of its values that are not offered."""
        trials: list[dict[str, Scalar]] = []
        for start in ({}, *starts):
            trial = {
                name: start[name] if name in start and item.offers(start[name]) else item.default
                for name, item in self.tuned.items()
            }
            if trial not in trials:
                trials.append(trial)
        return trials

    def probes(self) -> list[dict[str, Scalar]]:
        """Returns changes of one parameter each, which between them cover every range and choice."""
        return [{name: value} for name, item in self.tuned.items() for value in item.alternatives()]

    def overridden(self, written: Mapping[str, Any]) -> "Space":
        """Returns the space with a user's values or ranges, read as the types of those that they replace."""
        defaults = self.defaults
        if strangers := [name for name in written if name not in defaults]:
            raise unknown("parameter", str(strangers[0]), sorted(defaults))
        parsed = {name: parse_parameter(name, item, defaults) for name, item in written.items()}
        return replace(self, params=self.params | parsed)

    def untuned(self) -> "Space":
        """Returns the space with every parameter fixed at its default."""
        return replace(self, params=dict(self.defaults))

    def dump(self) -> dict[str, Any]:
        """Returns the parameters as JSON values, for a run's spec."""
        return {name: item.model_dump() if isinstance(item, BaseModel) else item for name, item in self.params.items()}


def parse_parameter(name: str, written: Any, replacing: Mapping[str, Scalar] = {}) -> Parameter:
    """Returns a parameter from how it was written.

    A value in `replacing` gives the parameter its type, and the default of a range that lacks one.
    """

    def typed(value: Any) -> Scalar:
        return _SCALAR.validate_python(_like(replacing[name], name, value) if name in replacing else value)

    try:
        if not isinstance(written, Mapping):
            return typed(written)
        entry = ({"default": replacing[name]} if name in replacing else {}) | dict(written)
        for key in entry.keys() & {"default", "low", "high"}:
            entry[key] = typed(entry[key])
        if "choices" not in entry:
            span = Range.model_validate(entry)
            bounds = span.model_dump(exclude={"log"})
            if all(isinstance(value, int) for value in bounds.values()):
                return span
            return span.model_copy(update={name: float(value) for name, value in bounds.items()})
        if isinstance(entry["choices"], list):
            entry["choices"] = list(map(typed, entry["choices"]))
        return Choice.model_validate(entry)
    except ValidationError as error:
        raise BenchError(
            f"The parameter {name} is invalid ({explain(error)}). "
            "Give a value, {default, low, high, log} or {default, choices}."
        ) from error


def _like(like: Scalar, name: str, value: Any) -> Any:
    """Command lines give only text, and YAML reads 1e-5 as text."""
    if name == "weights":
        return str(value)
    if isinstance(like, int | float):
        return TypeAdapter(type(like), config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    if isinstance(value, str):
        if like is None and value in ("none", "null", "None"):
            return None
        for number in (int, float):
            with contextlib.suppress(ValueError):
                return number(value)
    return value
