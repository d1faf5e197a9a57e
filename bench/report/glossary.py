"""What the words in rows' names mean, for readers who have not seen the manual."""

from collections.abc import Iterable

from bench.methods.registry import BUILT_IN, HEADS
from bench.report.markdown import bullets, escape
from bench.results.schema import Spec

_AUGS = {
    "none": "no augmentation",
    "ria": "rotational invariant augmentation (copies of each image at angles all round the circle)",
    "random": "randomly rotated and shifted copies of each image",
    "shift": "shifted copies of each image",
    "affine": "random changes of position, angle and scale",
    "tuned": "an augmentation that each fold chooses",
    "imported": "predictions that were made elsewhere",
}
_BUDGETS = {
    "quick": "a short recipe that suits a CPU, with a few tuning trials",
    "standard": "full training, with many tuning trials",
    "paper": "the published recipe, without tuning",
}
_HEADS = {
    "lr": "logistic regression",
    "lsvm": "a linear SVM",
    "mlp": "a multilayer perceptron",
    "ab": "AdaBoost",
    "rf": "a random forest",
    "knn": "k-nearest neighbours",
    "lda": "linear discriminant analysis",
    "dt": "a decision tree",
    "gnb": "Gaussian naive Bayes",
    "bnb": "Bernoulli naive Bayes",
    "xgb": "XGBoost",
}


def method_text(spec: Spec) -> str:
    """Returns what a run's method is, as a phrase."""
    backbone, _, head = spec.method.rpartition("_")
    known, has_weights = BUILT_IN.get(spec.method), "weights" in spec.space
    if spec.imported:
        return "a model that was trained elsewhere"
    if ".py:" in spec.method or not (known or has_weights):
        return "a method of the user's own"
    if head in HEADS:
        return f"{_HEADS[head]} on the frozen features of {backbone}"
    return known.summary if known else "a fine-tuned network"


def aug_text(spec: Spec) -> str:
    """Returns what a run's augmentation is, as a phrase."""
    return _AUGS.get(spec.aug, "an augmentation of its own")


def key(specs: Iterable[Spec]) -> str:
    """Returns a Markdown list that explains the augmentations and budgets of these runs."""
    specs = list(specs)
    lines = [f"`+{aug}` is {text}." for aug, text in _AUGS.items() if any(spec.aug == aug for spec in specs)]
    budgets = {spec.budget for spec in specs if not spec.imported}
    lines += [f"`{budget}` is {text}." for budget, text in _BUDGETS.items() if budget in budgets]
    if any(spec.untuned for spec in specs):
        lines.append("`@untuned` is a method with its default hyperparameters.")
    return bullets(lines)


def method_sentence(spec: Spec) -> str:
    """Returns a sentence in Markdown that says what a run's method is."""
    return f"{escape(spec.method)} is {escape(method_text(spec))}."
