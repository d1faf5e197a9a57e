"""What a method is. Protocols, tuning, tracking and statistics know nothing more of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bench.data.images import Images, Labelled

Params = Mapping[str, Any]
State = dict[str, Any]
"""What is saved of a model: torch tensors as safetensors, and all else with skops."""
Report = Callable[[str, int, Mapping[str, float], np.ndarray | None], None]


class PrunedError(Exception):
    """Raised by `Context.report` to end a trial for good."""


@dataclass(frozen=True)
class Context:
    """What a fit may use besides its training part."""

    aug: str = "none"
    seed: int = 0
    device: str = "cpu"
    scratch: Path | None = None
    """For checkpoints. It outlives an interruption, and is removed with the finished fold."""
    watch: Images | None = None
    """While tuning, the inner validation images, without labels: to predict, never to fit."""
    report: Report = lambda stage, epoch, values, watched: None
    """Takes a stage's name, an epoch, its curves' values, and scores for `watch` or None. May prune the trial."""
    charge: Callable[[float], None] = lambda seconds: None
    """Adds to the fit's cost the seconds of work that was done earlier, and reused."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """Shared by one fold's fits. Key an entry by all that it was computed from."""
    trial: bool = False
    """Whether this fit only ranks its parameters against others, so that it may be cut short."""
    reuse_fits: bool = True
    """Whether a finished fit may be taken from the cache. It may not under `--force`."""


@dataclass(frozen=True)
class Cost:
    """Rough needs of one fit, on one core or card."""

    seconds: float = 0.0
    shared_seconds: float = 0.0
    """Spent once for all fits."""
    memory: float = 0.0
    """Bytes of the machine's own."""
    card_memory: float = 0.0
    """The least bytes that it holds on a GPU."""


class Model(ABC):
    gives_probabilities = True

    @abstractmethod
    def scores(self, images: Images) -> np.ndarray:
        """Shaped (images, classes). The highest score is the prediction."""

    def embed(self, images: Images) -> np.ndarray:
        """Shaped (images, features). Only for a method that sets `embeds`."""
        raise NotImplementedError

    def scores_and_embeddings(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Worth overriding where the two share work."""
        return self.scores(images), self.embed(images)

    def state(self) -> State:
        """All that `Method.restore` needs to make this model again."""
        return {"model": self}


class Method(ABC):
    space: ClassVar[Mapping[str, Any]] = {}
    """A user's method gives its parameters here, as under `params` in a search-space file."""
    augs: ClassVar[tuple[str, ...]] = ("none",)
    """The augmentations that a user's method applies; the first is its default."""
    files: ClassVar[tuple[str | Path, ...]] = ()
    """Other files or folders that a user's method reads, from its own folder. Their content enters the run's id."""
    fits_on_cpu: ClassVar[bool] = False
    """Whether fitting is the CPU's work even beside a GPU, so that folds take a core each and not a card each."""
    embeds: ClassVar[bool] = False
    inner_split: ClassVar[str] = "folds"
    """How trials are scored: on three inner `folds`, or one 25% `holdout`."""
    starts: ClassVar[tuple[Params, ...]] = ()
    """Changes to the defaults, each tried before the sampler proposes any."""
    cautious: ClassVar[bool] = False
    """Whether a trial displaces the defaults only if it beats them by more than a standard error."""

    @abstractmethod
    def fit(self, train: Labelled, params: Params, context: Context) -> Model: ...

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        return state["model"]

    def check(self, params: Params) -> None:  # noqa: B027 (optional)
        """Raises ValueError for values that `fit` cannot take, so that a run fails before it trains."""

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        return Cost()
