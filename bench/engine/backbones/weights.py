"""What a run calls a backbone's weights. Nothing here imports torch, so a finished run is found without it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError
from bench.files import sha256_of, user_path

PRETRAINED = "pretrained"
NONE = "none"
BY_CONTENT = "sha256-"
SAVED = "saved-"


@dataclass(frozen=True)
class Weights:
    """One backbone's weights."""

    architecture: str
    """timm's name, with the tag of its pretrained weights."""
    identity: str
    """`none`, the architecture's name for its pretrained weights, or a file's digest after a prefix above."""
    file: Path | None = None
    """The user's file, which planning copies into the cache, or a saved model's, which is read where it lies."""

    @property
    def cache_entry(self) -> str:
        """Their name in the cache."""
        return f"weights/{self.identity}"


def parse_weights(architectures: Sequence[str], setting: object) -> tuple[Weights, ...]:
    """Returns each backbone's weights, from the value of `--set weights=` or from its form in a run's spec."""
    given = str(setting).split(",") if len(architectures) > 1 else [str(setting)]
    if given in ([PRETRAINED], [NONE]):
        given *= len(architectures)
    if len(given) != len(architectures):
        raise BenchError(f"Each of {', '.join(architectures)} needs its weights: --set weights=FILE,FILE.")
    return tuple(map(_identify, architectures, given))


def _identify(architecture: str, given: str) -> Weights:
    if given in (PRETRAINED, architecture):
        return Weights(architecture, architecture)
    if given == NONE or given.startswith(BY_CONTENT):
        return Weights(architecture, given)
    try:
        return Weights(architecture, BY_CONTENT + sha256_of(user_path(given))[:16], user_path(given))
    except OSError as error:
        raise BenchError(f"Cannot read the weights {given}: {error.strerror}. Give a file, or 'none'.") from error
