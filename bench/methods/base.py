"""What a method is. Protocols, tuning, tracking and statistics know nothing more of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bench.data.images import Images, Labelled
from bench.engine import fastpaths
from bench.errors import BenchError
from bench.workspace import CacheFolders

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
    cache: CacheFolders | None = None
    fast_paths: frozenset[str] = fastpaths.ALL


@dataclass(frozen=True)
class Cost:
    """Rough needs of one fit, on one core or card."""

    seconds: float = 0.0
    shared_seconds: float = 0.0
    """Spent on these images once for all fits that have the same `shared_key`."""
    memory: float = 0.0
    """Bytes of the machine's own."""
    card_memory: float = 0.0
    """The least bytes that it holds on a GPU."""
    predict_seconds: float = 0.0
    """For each image that the model predicts."""
    caching_seconds: float = 0.0
    """Spent on frozen layers' outputs that other fits are unlikely to need."""
    shared_key: str = ""


class Model(ABC):
    """A fitted classifier."""

    gives_probabilities = True

    @abstractmethod
    def scores(self, images: Images) -> np.ndarray:
        """Returns a score for each image and class. The highest is the prediction."""

    def embed(self, images: Images) -> np.ndarray:
        """Returns a feature vector for each image. It is called only if the method sets `embeds`."""
        raise NotImplementedError

    def scores_and_embeddings(self, images: Images) -> tuple[np.ndarray, np.ndarray]:
        """Returns both. It is worth overriding where the two share work."""
        return self.scores(images), self.embed(images)

    def state(self) -> State:
        """Returns all that `Method.restore` needs to make this model again."""
        return {"model": self}

    def checked_scores(self, images: Images, n_classes: int) -> np.ndarray:
        """Returns `scores`, once it is sure that they have the right shape and are what the model says they are."""
        scores = np.asarray(self.scores(images), dtype=float)
        if scores.shape != (shape := (len(images), n_classes)):
            raise BenchError(f"A model's scores must be shaped (images, classes), {shape}, not {scores.shape}.")
        if not np.isfinite(scores).all():
            raise FloatingPointError("some scores are not finite")
        if self.gives_probabilities and (scores.min() < 0 or not np.allclose(scores.sum(axis=1), 1, atol=1e-4)):
            raise BenchError(
                "A model's scores are not probabilities. Normalise them, or set gives_probabilities = False."
            )
        return scores


class Ensemble(Model):
    """A model whose scores are the mean of its members' scores."""

    def __init__(self, members: Sequence[Model]) -> None:
        self.members, self.gives_probabilities = list(members), all(one.gives_probabilities for one in members)

    def scores(self, images: Images) -> np.ndarray:
        """Returns the mean of the members' scores."""
        return np.mean([member.scores(images) for member in self.members], axis=0)


@dataclass(frozen=True)
class FinishedTrial:
    """A trial that was neither pruned nor failed, as `Method.final_model` is given it."""

    params: Params
    score: float
    held_out: np.ndarray
    """The indices, in the training part, of the images that it was scored on."""
    held_out_scores: Callable[[], np.ndarray]
    """Returns its scores for those images, each from a model that was not fitted on that image."""
    models: Callable[[], list[Model]]
    """Returns its model for each inner split. Networks come from the cache; other models are fitted again."""
    is_good: bool = True
    """For a cautious method, whether it trails the chosen trial by no more than a standard error."""


class Method(ABC):
    """A way of fitting a model to labelled images. docs/adding-a-method.md describes how to write one."""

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
    """Whether a trial is preferred to an earlier one, or pruned, only on a difference that luck does not explain."""
    probes: ClassVar[bool] = False
    """Whether trials first change one parameter at a time, across its whole range, before the sampler proposes any."""

    @abstractmethod
    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns a model fitted to these images with these parameters."""

    def final_model(self, train: Labelled, params: Params, trials: Sequence[FinishedTrial], context: Context) -> Model:
        """Returns the model that meets the test images. By default, that is a fit of the chosen `params`."""
        return self.fit(train, params, context)

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns a saved model, made again from its `Model.state`."""
        return state["model"]

    def check(self, params: Params) -> None:  # noqa: B027 (it is optional)
        """Raises ValueError for values that `fit` cannot take, so that a run fails before it trains."""

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        """Returns a rough estimate for one fit to this many images, by which a run is planned."""
        return Cost()
