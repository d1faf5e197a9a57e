"""Users' YAML files: search spaces, suites and dataset cards. docs/commands.md states the limits."""

from pathlib import Path
from typing import Any

import yaml

from bench.errors import BenchError

_MAX_BYTES = 1_000_000
_MAX_VALUES = 200_000
_MAX_DEPTH = 20


class _Loader(yaml.SafeLoader):
    """A loader that refuses what PyYAML would read wrongly or for ever: repeated keys, deep nesting, alias loops."""

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._measures: dict[yaml.Node, tuple[int, int]] = {}
        """Each finished node's number of values and its depth, with its aliases expanded."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if node not in self._measures:
            self._measures[node] = self._measure(node)
        return node

    def _measure(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 1, 1
        if node.end_mark is None:
            raise ValueError(f"line {node.start_mark.line + 1} holds an alias of itself")
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
            children = [child for pair in node.value for child in pair]
        values = 1 + sum(self._measures[child][0] for child in children)
        depth = 1 + max((self._measures[child][1] for child in children), default=0)
        if values > _MAX_VALUES or depth > _MAX_DEPTH:
            raise ValueError(f"it holds more than {_MAX_VALUES:,} values, or is nested more than {_MAX_DEPTH} deep")
        return values, depth


# No option is a date, but a folder may be named like one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise ValueError(f"line {key.start_mark.line + 1} gives {key.value} a second time; keep one")
            seen.add(key.value)


def read_yaml(path: Path, kind: str) -> Any:
    """Returns a YAML file's parsed content. `kind` is what error messages call the file."""
    try:
        with path.open("rb") as file:
            text = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise BenchError(f"Cannot read the {kind} {path}: {error.strerror}. Check the path.") from error
    if len(text) > _MAX_BYTES:
        raise BenchError(f"The {kind} {path} is larger than the limit of {_MAX_BYTES // 1_000_000} MB. Check the path.")
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, LookupError) as error:  # the last two also come from a value's own tag
        raise BenchError(f"The {kind} {path} is not valid YAML: {' '.join(str(error).split())}") from error
