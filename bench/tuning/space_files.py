"""Search spaces from YAML: those in `search_spaces/`, and users' own."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, NonNegativeInt, ValidationError

from bench.engine.backbones.weights import PRETRAINED
from bench.errors import BenchError, explain
from bench.files import user_path
from bench.results.metrics import metric_named
from bench.results.schema import Budget
from bench.tuning.space import Space, parse_parameter
from bench.yaml_files import read_yaml

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it beside the package.
SHIPPED = _PACKAGE / "search_spaces" if (_PACKAGE / "search_spaces").is_dir() else _PACKAGE.parent / "search_spaces"
_Source = Path | dict[str, Any]
"""A file, or its content."""


def _metric_name(name: str) -> str:
    try:
        return metric_named(name).name
    except BenchError as error:  # pydantic then tells where it stands
        raise ValueError(str(error).rstrip(".")) from error


class _Section(BaseModel, extra="forbid"):
    trials: NonNegativeInt | None = None
    metric: Annotated[str, AfterValidator(_metric_name)] | None = None
    params: dict[str, Any] = {}


class _File(_Section):
    extends: str | None = None
    budgets: dict[Budget, _Section] = {}


def shipped_space(name: str, budget: Budget) -> Space:
    """Returns the space of a file in `search_spaces/`, for this budget."""
    section = _flattened(SHIPPED / f"{name}.yaml", budget)
    return _with_options(Space({key: parse_parameter(key, item) for key, item in section.params.items()}), section)


def declared_space(params: Mapping[str, Any], budget: Budget) -> Space:
    """Returns the space of a method that gives its own parameters. It has as many trials as a head."""
    parsed = {key: parse_parameter(key, item) for key, item in params.items()}
    return Space(parsed, shipped_space("hybrid", budget).trials)


def own_space(source: _Source, budget: Budget, usual: Space) -> tuple[Space, dict[str, Any]]:
    """Returns the space in which only what a user's file names is tuned, and the file's content for this budget.

    A file that names no parameter, and so only sets the metric or the trials, keeps the usual ranges.
    """
    section, path = _flattened(source, budget), _name(source)
    try:
        space = _with_options(usual.untuned().overridden(section.params) if section.params else usual, section)
    except BenchError as error:
        raise BenchError(f"{path}: {error}") from error
    if "weights" in section.params and section.params["weights"] != PRETRAINED:
        raise BenchError(f"{path}: weights are not part of a search space. Use --set weights=FILE.")
    written = {name: item for name, item in space.dump().items() if name in section.params and name != "weights"}
    return space, section.model_dump(exclude_none=True) | {"params": written}


def _with_options(space: Space, section: _Section) -> Space:
    return replace(space, **section.model_dump(include={"trials", "metric"}, exclude_none=True))


def _flattened(source: _Source, budget: Budget) -> _Section:
    """A budget's values win over general ones, and among either a file's win over those that it extends."""
    files = _with_those_extended(source)
    merged = _Section()
    for section in (*files, *(file.budgets[budget] for file in files if budget in file.budgets)):
        options = section.model_dump(include={"trials", "metric"}, exclude_none=True)
        merged = merged.model_copy(update=options | {"params": merged.params | section.params})
    # A file's own parameters are sampled last, so DRE-Net's backbones draw what they would draw alone.
    order = [name for file in files for part in (file, file.budgets.get(budget, file)) for name in part.params]
    return merged.model_copy(update={"params": {name: merged.params[name] for name in order}})


def _with_those_extended(source: _Source) -> list[_File]:
    """The file last, and before each file the one that it extends."""
    files, seen = [_read(source)], [source.resolve()] if isinstance(source, Path) else []
    while name := files[0].extends:
        beside = (seen[-1].parent if seen else Path()) / user_path(name)
        candidates = [SHIPPED / f"{name}.yaml", beside, Path(f"{beside}.yaml"), SHIPPED / name]
        path = next((path.resolve() for path in candidates if path.is_file()), None)
        if path is None:
            shipped = ", ".join(sorted(path.stem for path in SHIPPED.glob("*.yaml")))
            raise BenchError(f"{_name(source)} extends {name}, which is no file beside it, nor one of: {shipped}.")
        if path in seen:
            raise BenchError(f"{path} extends itself. Remove an `extends`, or name another file.")
        seen.append(path)
        files.insert(0, _read(path))
    return files


def _name(source: _Source) -> str:
    return str(source) if isinstance(source, Path) else "`space`"


def _read(source: _Source) -> _File:
    try:
        return _File.model_validate(read_yaml(source, "search space") if isinstance(source, Path) else source)
    except ValidationError as error:
        raise BenchError(
            f"{_name(source)} is not a valid search space ({explain(error)}). "
            "It takes `params`, and may have `metric`, `trials`, `budgets` and `extends`."
        ) from error
