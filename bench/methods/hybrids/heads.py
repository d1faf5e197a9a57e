"""Sivari's classifiers, and XGBoost. Each is a configuration, with its parameters under its library's names."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field

from bench.methods.hybrids.distances import Metric
from bench.methods.hybrids.features import HybridConfig
from bench.methods.hybrids.linear import Linear, Softmax


class Neighbours(HybridConfig, frozen=True):
    """k-NN. It is computed from distances that all trials share, and needs no library."""

    n_neighbors: int = Field(ge=1)
    metric: Metric
    vote: Literal["uniform", "distance"]


class Head(HybridConfig, frozen=True):
    """A head that is a classifier with scikit-learn's interface."""

    span: ClassVar[Literal["centred", "plain"] | None] = None
    """How it may be solved in the span of its rows. liblinear penalises the intercept, so it cannot be centred."""
    cost: ClassVar[float] = 0.0
    """Its `seconds_a_value`, where no parameter changes that."""

    @abstractmethod
    def build(self, seed: int) -> Any:
        """Returns the classifier, not yet fitted."""

    def seconds_a_value(self, width: int) -> float:
        """Returns a fit's rough cost for each row and feature, on the reference machine, with this many features."""
        return self.cost

    def principal_components(self) -> int | None:
        """Returns how many principal components the classifier is given in place of the features, if any."""
        return None

    def can_use_cuda(self) -> bool:
        """Tells whether the classifier takes a CUDA card as its `device`."""
        return False

    def fit(self, classifier: Any, features: np.ndarray, labels: np.ndarray, fast_paths: frozenset[str]) -> None:
        """Fits the classifier in place."""
        classifier.fit(features, labels)

    def finished(self, classifier: Any) -> Any:
        """Returns what predicts, once the classifier is fitted."""
        return classifier

    def pack(self, classifier: Any) -> Any:
        """Returns what is saved of a finished classifier. A tensor is far quicker to load than any other object."""
        return classifier

    def unpack(self, saved: Any) -> Any:
        """Returns the classifier, from what `pack` gave."""
        return saved

    def _options(self, *left_out: str) -> dict[str, Any]:
        return self.model_dump(exclude={*HybridConfig.model_fields, *left_out})


class _LinearHead(Head, frozen=True):
    kind: ClassVar[type[Linear]] = Softmax

    def finished(self, classifier: Any) -> Linear:
        return self.kind.of(classifier)

    def pack(self, classifier: Linear) -> torch.Tensor:
        return torch.from_numpy(classifier.weights)

    def unpack(self, saved: Any) -> Linear:
        """A model of format 1 holds scikit-learn's own object."""
        return self.kind(saved.numpy()) if isinstance(saved, torch.Tensor) else self.finished(saved)


class _Logistic(_LinearHead, frozen=True):
    cost = 2e-7
    span = "centred"
    C: float
    tol: float
    max_iter: int
    class_weight: str | None

    def build(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(solver="newton-cg", alpha=1 / self.C, **self._options("C"))


class _LinearSvm(_LinearHead, frozen=True):
    kind = Linear
    cost = 5e-7
    span = "plain"
    C: float
    tol: float
    class_weight: str | None

    def build(self, seed: int) -> Any:
        from sklearn.svm import LinearSVC

        return LinearSVC(multi_class="crammer_singer", random_state=seed, **self._options())


class _Perceptron(Head, frozen=True):
    width: int
    alpha: float
    learning_rate_init: float
    max_iter: int
    all_epochs: bool

    def build(self, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier

        patience = self.max_iter if self.all_epochs else 10  # as long as the fit, it never stops the fit early
        options = self._options("width", "all_epochs")
        return MLPClassifier((self.width,) * 2, random_state=seed, n_iter_no_change=patience, **options)

    def seconds_a_value(self, width: int) -> float:
        return 8e-9 * self.max_iter


class _AdaBoost(Head, frozen=True):
    n_estimators: int
    learning_rate: float
    max_depth: int
    max_features: float

    def build(self, seed: int) -> Any:
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_depth=self.max_depth, max_features=self.max_features)
        return AdaBoostClassifier(tree, random_state=seed, **self._options("max_depth", "max_features"))

    def seconds_a_value(self, width: int) -> float:
        return self.n_estimators * (5e-9 if self._has_full_stumps() else 5e-9 + 4e-8 * self.max_features)

    def fit(self, classifier: Any, features: np.ndarray, labels: np.ndarray, fast_paths: frozenset[str]) -> None:
        from bench.methods.hybrids.stumps import boost

        if self._has_full_stumps() and "sorted_stumps" in fast_paths:
            boost(classifier, features, labels)
        else:
            classifier.fit(features, labels)

    def _has_full_stumps(self) -> bool:
        return self.max_depth == 1 and self.max_features == 1


class _Tree(Head, frozen=True):
    cost = 3e-7
    max_depth: int
    min_samples_leaf: int
    criterion: str
    max_features: int | float | str | None

    def build(self, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(random_state=seed, **self._options())


class _Forest(_Tree, frozen=True):
    n_estimators: int
    class_weight: str | None

    def build(self, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(random_state=seed, **self._options())

    def seconds_a_value(self, width: int) -> float:
        return 4e-7 * self.n_estimators / width**0.5  # a split looks at the root of the number of features


class _Discriminant(Head, frozen=True):
    cost = 3e-7
    components: int = Field(ge=0)

    def build(self, seed: int) -> Any:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        return LinearDiscriminantAnalysis(solver="svd")

    def principal_components(self) -> int | None:
        return self.components or None


class _GaussianBayes(Head, frozen=True):
    cost = 2e-8
    var_smoothing: float

    def build(self, seed: int) -> Any:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB(**self._options())


class _BernoulliBayes(Head, frozen=True):
    cost = 2e-8
    alpha: float
    binarize: float

    def build(self, seed: int) -> Any:
        from sklearn.naive_bayes import BernoulliNB

        return BernoulliNB(**self._options())


class _Xgboost(Head, frozen=True):
    n_estimators: int
    learning_rate: float
    max_depth: int
    colsample_bytree: float
    subsample: float
    max_bin: int

    def build(self, seed: int) -> Any:
        from xgboost import XGBClassifier

        return XGBClassifier(random_state=seed, n_jobs=torch.get_num_threads(), **self._options())

    def seconds_a_value(self, width: int) -> float:
        return 1.1e-8 * self.n_estimators

    def can_use_cuda(self) -> bool:
        import xgboost

        return bool(xgboost.build_info()["USE_CUDA"])

    def pack(self, classifier: Any) -> torch.Tensor:
        """XGBoost's own format, the only one that its later versions promise to read."""
        return torch.frombuffer(classifier.get_booster().save_raw("ubj"), dtype=torch.uint8)

    def unpack(self, saved: np.ndarray | torch.Tensor) -> Any:
        classifier = self.build(0)
        classifier.load_model(bytearray(np.asarray(saved)))
        return classifier


HEADS: dict[str, type[Head | Neighbours]] = {
    "lr": _Logistic,
    "lsvm": _LinearSvm,
    "mlp": _Perceptron,
    "ab": _AdaBoost,
    "rf": _Forest,
    "knn": Neighbours,
    "lda": _Discriminant,
    "dt": _Tree,
    "gnb": _GaussianBayes,
    "bnb": _BernoulliBayes,
    "xgb": _Xgboost,
}
