"""The result document: the one source of truth. docs/results.md describes it."""

import functools
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt, model_validator

from bench.hashing import digest

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
"""The newest format. It only adds fields to format 1, and a document that has none of them stays in that."""
Scalar = bool | int | float | str | None
Budget = Literal["quick", "standard", "paper"]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Word = Annotated[str, Field(pattern=r"^[\w-]+$")]
Seconds = Annotated[float, Field(ge=0)]
Curves = dict[str, dict[int, float]]
"""Values by name, such as `resnet50/loss`, and by epoch."""
Metrics = dict[str, float | None]


class Document(BaseModel):
    """The base of every stored value: frozen, with no unknown fields and no infinite or NaN numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class About(Document):
    """What a reader should know of a dataset and of how it was read. Of all this, only `key` enters a run's id."""

    key: Word
    """What stands for the dataset's name in ids, so that renaming it changes none."""
    credit: str = ""
    """As its user's card gives it."""
    label: str | None = None
    """What `--label` gave."""
    patient: str | None = None
    """What `--patient` gave."""
    positive: str | None = None
    """The positive class, if `--positive` or the card named one."""
    test_name: Word | None = None
    """The name of the dataset that `--test` gave."""
    groups: NonNegativeInt
    patients: NonNegativeInt | None
    patients_from: str | None
    copy_sets: NonNegativeInt | None
    """None if copies were not sought."""
    shortcuts: dict[Word, float] = {}
    """The balanced accuracy from each clue that predicts the label by itself."""
    chance: float


class DataSpec(Document):
    """The identity of a dataset and of its division into folds."""

    name: Word
    digest: Digest
    """The digest of the images and their labels."""
    images: int = Field(le=10**7)
    classes: Digest
    grouping: Digest
    folds: list[Digest] = Field(min_length=1)
    """The digest of each fold's test images, labels and groups."""
    decoding: int = Field(default=1, exclude_if=lambda decoding: decoding == 1)
    """The version of the rules that gave the pixels. It is 1 if all are as their files store them."""
    about: About | None = Field(default=None, exclude_if=lambda about: about is None)
    """Format 1 lacks it."""

    @property
    def key(self) -> str:
        """The name that is the same for the same images and labels, wherever they lie."""
        return self.about.key if self.about else self.name

    @property
    def essence(self) -> "DataSpec":
        """This without its name and description, which is equal for the same pixels in the same folds."""
        return self.model_copy(update={"name": self.key, "about": None})

    @property
    def is_ungrouped(self) -> bool:
        """Whether each image is a group of its own."""
        return self.grouping == _digest_of_singletons(self.images)


class Spec(Document):
    """All that defines a run. A field added later needs a default, which stays out of the id."""

    method: str
    aug: Word
    protocol: Word
    budget: Budget
    seed: int
    split_seed: int
    trials: int
    metric: str
    space: dict[str, JsonValue]
    """Every parameter, as its value or its range."""
    data: DataSpec
    engine_version: int
    method_version: str
    fixed: dict[str, Scalar] = {}
    """What `--set` gave."""
    own_space: dict[str, JsonValue] | None = None
    """What `--space` gave."""
    own_trials: int | None = None
    """What `--trials` gave, if not the budget's number."""
    train_share: float = 1.0
    skip_bad: bool = False
    group_copies: bool = True
    own_metric: str | None = Field(default=None, exclude_if=lambda metric: metric is None)
    """What `--metric` or the dataset's card gave."""
    trial_metric: str | None = Field(default=None, exclude_if=lambda metric: metric is None)
    """What scores the trials, if `metric` does not."""
    grades: list[str] | None = Field(default=None, exclude_if=lambda grades: grades is None)
    """The classes in order, if the dataset's card gives one."""
    imported: bool = Field(default=False, exclude_if=lambda imported: not imported)
    """Whether its predictions were made elsewhere."""
    attempt: NonNegativeInt = Field(default=0, exclude_if=lambda attempt: attempt == 0)
    """Raised by `--force`, so that a run made again has its own id and the earlier one is kept."""

    @property
    def id(self) -> str:
        """The digest that names the run and its file."""
        return digest(self.essence.model_dump(mode="json", exclude_defaults=True, exclude={"skip_bad", "group_copies"}))

    @property
    def essence(self) -> "Spec":
        """This without its dataset's name and description, from which ids are made."""
        return self.model_copy(update={"data": self.data.essence})

    @property
    def name(self) -> str:
        """The method and its augmentation, as `method+aug`."""
        return f"{self.method}+{self.aug}"

    @property
    def inner_metric(self) -> str:
        """The metric that scores its trials."""
        return self.trial_metric or self.metric

    @property
    def untuned(self) -> bool:
        """Whether `--trials 0` turned off the tuning that its budget would have done."""
        return self.own_trials == 0


class Trial(Document):
    """One set of parameters that tuning tried, and its score on the inner splits."""

    number: int
    state: Literal["complete", "pruned", "failed"]
    params: dict[str, Scalar]
    """The values of the tuned parameters only."""
    value: float | None
    """The run's inner metric, negated if it is a loss, so that higher is better."""
    checks: list[float]
    """The scores that the pruner saw."""
    curves: Curves
    seconds: Seconds
    error: str | None = None


class Provenance(Document):
    """The software, hardware and command that produced a fold or a model, and when it finished."""

    versions: dict[str, str]
    commit: str | None
    hardware: str
    device: str
    threads: int
    card_share: float = Field(default=1, ge=0, le=1, exclude_if=lambda share: share == 1)
    """The share of its GPU that the fold had. It is 0 if the processor did the fitting."""
    precision: str | None
    command: str
    finished: AwareDatetime


class Fold(Document):
    """One outer fold of a run: its tuning, its final fit and its test predictions."""

    fold: NonNegativeInt
    params: dict[str, Scalar]
    trials: list[Trial]
    curves: Curves
    metrics: Metrics
    provenance: Provenance
    train_images: int
    fit_seconds: Seconds
    predict_seconds: Seconds
    images: list[Digest] = Field(min_length=1)
    groups: list[NonNegativeInt]
    labels: list[NonNegativeInt]
    predicted: list[NonNegativeInt]
    probabilities: list[list[float]] | None
    predicted_inclusive: list[NonNegativeInt] | None = None
    """In the open world, the predictions with each query counted in its own class's mean."""
    threshold: float | None = Field(default=None, exclude_if=lambda threshold: threshold is None)
    """With two classes, the second one's probability above which inner validation says to predict it."""

    @model_validator(mode="after")
    def _one_entry_an_image(self) -> Self:
        columns: list[Any] = [self.groups, self.labels, self.predicted, self.probabilities, self.predicted_inclusive]
        if any(column is not None and len(column) != len(self.images) for column in columns):
            raise ValueError("its lists of predictions differ in length")
        return self

    @property
    def seconds(self) -> float:
        """The time that its tuning, final fit and predictions took together."""
        return sum(trial.seconds for trial in self.trials) + self.fit_seconds + self.predict_seconds

    @property
    def best_trial(self) -> Trial | None:
        """The trial whose parameters were chosen, or None if nothing was tuned."""
        return best_of([trial for trial in self.trials if trial.params.items() <= self.params.items()])


class Result(Document):
    """A run's spec, with the folds that have finished so far."""

    format: int
    id: Digest
    classes: list[str]
    spec: Spec
    metrics: Metrics
    """The metrics over all the test predictions of the folds that are here."""
    folds: list[Fold] = Field(min_length=1)
    requested: AwareDatetime | None = Field(default=None, exclude_if=lambda time: time is None)
    """When it was asked for again: after other code had taken its place in the ranking, or with another description."""

    def __repr__(self) -> str:
        spec, done = self.spec, f"{len(self.folds)} of {len(self.spec.data.folds)} folds"
        name = spec.own_metric or spec.metric
        score = "undefined" if self.metrics.get(name) is None else f"{self.metrics[name]:.3f}"
        return f"<Result {self.id}: {spec.name} on {spec.data.name}, {spec.protocol}, {done}, {name} {score}>"

    __str__ = __repr__

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each test prediction, with the image's id, fold, group, label and probabilities."""
        import pandas as pd

        frames, classes = [], self.classes
        for fold in self.folds:
            labels, predicted = ([classes[at] for at in column] for column in (fold.labels, fold.predicted))
            columns = {"image": fold.images, "fold": fold.fold, "group": fold.groups, "label": labels}
            chances = pd.DataFrame(fold.probabilities or [], columns=[f"p({name})" for name in classes])
            frames.append(pd.DataFrame(columns | {"predicted": predicted}).join(chances))
        return pd.concat(frames, ignore_index=True)

    @property
    def missing(self) -> list[int]:
        """The numbers of the folds that have not finished."""
        return sorted(set(range(len(self.spec.data.folds))) - {fold.fold for fold in self.folds})


def best_of(trials: list[Trial]) -> Trial | None:
    """Returns the complete trial with the best score, if any. A tie goes to the earlier, and so to the defaults."""
    complete = [trial for trial in trials if trial.state == "complete"]
    return max(complete, key=lambda trial: trial.value or 0.0, default=None)


def fold_digest(images: list[str], labels: list[int], groups: list[int]) -> str:
    """Returns the digest by which a spec identifies a fold's test set."""
    return digest(images, labels, groups)


@functools.cache
def _digest_of_singletons(images: int) -> str:
    return digest(list(range(images)))
