"""Sivari's classifiers, and XGBoost. Each takes its parameters under its library's names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

from bench.methods.base import Params


@dataclass(frozen=True)
class Head:
    build: Callable[[Params, int], Any]
    """From parameters and a seed to a scikit-learn classifier."""
    seconds_a_value: Callable[[Params], float]
    """A fit's rough cost for each row and feature, for plans."""
    span: Literal["centred", "plain"] | None = None
    """How it may be solved in the span of its rows. liblinear penalises the intercept, so cannot centre."""
    fit: Callable[[Any, np.ndarray, np.ndarray], object] = lambda classifier, *data: classifier.fit(*data)
    pack: Callable[[Any], Any] = lambda classifier: classifier
    """From a fitted classifier to what is saved of it."""
    unpack: Callable[[Any], Any] = lambda saved: saved
    can_use_cuda: Callable[[], bool] = lambda: False
    """Whether the classifier takes a CUDA card as its `device`."""


def _pick(params: Params, *names: str) -> dict[str, Any]:
    return {name: params[name] for name in names}


def _tree_options(params: Params) -> dict[str, Any]:
    return _pick(params, "max_depth", "min_samples_leaf", "criterion", "max_features")


def _lr(params: Params, seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(solver="newton-cg", **_pick(params, "C", "tol", "max_iter", "class_weight"))


def _lsvm(params: Params, seed: int) -> Any:
    from sklearn.svm import LinearSVC

    return LinearSVC(multi_class="crammer_singer", random_state=seed, **_pick(params, "C", "tol", "class_weight"))


def _mlp(params: Params, seed: int) -> Any:
    from sklearn.neural_network import MLPClassifier

    options = _pick(params, "alpha", "learning_rate_init", "max_iter")
    # Patience as long as the fit makes it run all its epochs.
    patience = params["max_iter"] if params["all_epochs"] else 10
    return MLPClassifier((params["width"],) * 2, random_state=seed, n_iter_no_change=patience, **options)


def _ab(params: Params, seed: int) -> Any:
    from sklearn.ensemble import AdaBoostClassifier
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(**_pick(params, "max_depth", "max_features"))
    return AdaBoostClassifier(tree, random_state=seed, **_pick(params, "n_estimators", "learning_rate"))


def _fit_ab(classifier: Any, features: np.ndarray, labels: np.ndarray) -> None:
    from bench.methods.hybrids.stumps import boost

    boost(classifier, features, labels)


def _ab_seconds(params: Params) -> float:
    from bench.methods.hybrids.stumps import is_full_stump

    return params["n_estimators"] * (5e-9 if is_full_stump(params) else 2e-9 + 4e-8 * params["max_features"])


def _rf(params: Params, seed: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    options = _tree_options(params) | _pick(params, "n_estimators", "class_weight")
    return RandomForestClassifier(random_state=seed, **options)


def _lda(params: Params, seed: int) -> Any:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return LinearDiscriminantAnalysis(solver="svd")


def _dt(params: Params, seed: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    return DecisionTreeClassifier(random_state=seed, **_tree_options(params))


def _gnb(params: Params, seed: int) -> Any:
    from sklearn.naive_bayes import GaussianNB

    return GaussianNB(**_pick(params, "var_smoothing"))


def _bnb(params: Params, seed: int) -> Any:
    from sklearn.naive_bayes import BernoulliNB

    return BernoulliNB(**_pick(params, "alpha", "binarize"))


def _xgb(params: Params, seed: int) -> Any:
    from xgboost import XGBClassifier

    names = ("n_estimators", "learning_rate", "max_depth", "colsample_bytree", "subsample", "max_bin")
    return XGBClassifier(random_state=seed, n_jobs=torch.get_num_threads(), **_pick(params, *names))


def _xgb_has_cuda() -> bool:
    import xgboost

    return bool(xgboost.build_info()["USE_CUDA"])


def _pack_xgb(classifier: Any) -> np.ndarray:
    """XGBoost's own format, the only one that its later versions promise to read."""
    return np.frombuffer(classifier.get_booster().save_raw("ubj"), np.uint8)


def _unpack_xgb(saved: np.ndarray) -> Any:
    from xgboost import XGBClassifier

    classifier = XGBClassifier(n_jobs=torch.get_num_threads())
    classifier.load_model(bytearray(saved))
    return classifier


HEADS = {
    "lr": Head(_lr, lambda _: 2e-7, "centred"),
    "lsvm": Head(_lsvm, lambda _: 5e-7, "plain"),
    "mlp": Head(_mlp, lambda params: 5e-9 * params["max_iter"]),
    "ab": Head(_ab, _ab_seconds, fit=_fit_ab),
    "rf": Head(_rf, lambda params: 2e-9 * params["n_estimators"]),
    "lda": Head(_lda, lambda _: 3e-7),
    "dt": Head(_dt, lambda _: 2e-7),
    "gnb": Head(_gnb, lambda _: 2e-8),
    "bnb": Head(_bnb, lambda _: 2e-8),
    "xgb": Head(
        _xgb,
        lambda params: 5e-9 * params["n_estimators"],
        pack=_pack_xgb,
        unpack=_unpack_xgb,
        can_use_cuda=_xgb_has_cuda,
    ),
}
