"""What the papers report, and whether a measured row bears it out."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.results.comparison import ALPHA
from bench.results.rows import Row, by_reading
from bench.results.significance import Estimate, unpaired_estimate

SULTAN_BY_EYE = "52.25"
"""The accuracy of ten people without medical training, in its Table 10."""
SULTAN_TABLE_14 = {"densenet201": "0.03", "resnet50": "7.84e-09"}
"""The p-value against dre_net, all with RIA."""
SIVARI_TABLE_7 = {
    ("lr", "lsvm"): (3.530, 0.017),
    ("lr", "mlp"): (2.896, 0.034),
    ("lr", "ab"): (15.403, 0.000),
    ("lsvm", "mlp"): (2.778, 0.039),
    ("lsvm", "ab"): (8.696, 0.000),
    ("mlp", "ab"): (-3.900, 0.011),
    ("rf", "knn"): (-0.204, 0.846),
    ("lda", "dt"): (-2.743, 0.041),
    ("gnb", "bnb"): (1.388, 0.224),
}
OTHER_STUDIES = [  # as Sivari's Table 9 lists them
    ("Yılmaz 2021", "a network with a channel-selection layer", "5-fold", "97.2"),  # noqa: RUF001
    ("Karaci 2022", "YOLOv3 crop, then DenseNet-201", "10-fold", "84.76"),
    ("Vo et al. 2021", "X-Net", "10-fold", "82"),
    ("Urban et al. 2020", "six fine-tuned networks", "10-fold", "74–80"),
    ("Zhou and Mo 2021", "ResNet-50", "10-fold", "77"),
    ("Efeoğlu and Tuna", "k-NN, on 349 images of three classes", "10-fold", "74"),
]


@dataclass(frozen=True)
class Claim:
    """One line of a paper's table of results. Its figures are percentages, as printed."""

    paper: str
    table: str
    method: str
    aug: str
    protocol: str
    accuracy: str
    f1: str
    precision: str
    recall: str
    auc: str
    quoted: str
    """Whether the figure appears to come from another study, with another recipe."""


def all_claims() -> list[Claim]:
    """Returns the claims of both papers, from claims.csv."""
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return [Claim(**line) for line in csv.DictReader(file)]


def is_share_of(claim: Claim, images: int) -> bool:
    """Tells whether some whole number of right answers among this many images rounds, or is cut, to the claim."""
    return any(abs(100 * right / images - float(claim.accuracy)) < 0.01 for right in range(images + 1))


def follows_the_paper(row: Row) -> bool:
    """Tells whether a row ran at the `paper` budget, with no parameter changed but the precision."""
    return row.spec.budget == "paper" and not row.spec.own_space and row.spec.fixed.keys() <= {"precision"}


def closest_row(rows: Sequence[Row], method: str, aug: str, protocol: str) -> Row | None:
    """Returns the matching row whose recipe is nearest the paper's, if any. Its score plays no part."""

    def distance(row: Row) -> tuple[object, ...]:
        spec = row.spec
        changes = len(spec.fixed) + bool(spec.own_space) + (spec.own_trials is not None)
        return not follows_the_paper(row), changes, spec.budget == "quick", abs(spec.split_seed), row.reading, row.id

    wanted = (f"{method}+{aug}", protocol, 1)
    matching = [row for row in rows if (row.spec.name, row.spec.protocol, row.spec.train_share) == wanted]
    return min(matching, key=distance, default=None)


def closest_pair(rows: Sequence[Row], methods: Sequence[str], aug: str, protocol: str) -> tuple[Row, Row] | None:
    """Returns the two methods' closest rows, under the best grouping in which they share their folds."""
    for same in by_reading(rows):
        one, other = (closest_row(same, method, aug, protocol) for method in methods)
        if one and other and one.split == other.split:
            return one, other
    return None


def against_claim(claim: Claim, row: Row) -> Estimate:
    """Returns the row's mean accuracy over folds minus the claim. Each has its own sampling error."""
    images = len(set(row.sample.images))
    return unpaired_estimate(float(row.fold_scores().mean()), float(claim.accuracy) / 100, images)


def direction(estimate: Estimate, otherwise: str) -> str:
    """Returns "higher" or "lower" if a difference is significant."""
    if estimate.test.p >= ALPHA:
        return otherwise
    return "higher" if estimate.difference > 0 else "lower"


def verdict(claim: Claim, row: Row) -> str:
    """Returns, in words, how the row stands to the claim, or why the two cannot be compared."""
    if claim.quoted:
        return "quoted"
    if not follows_the_paper(row):
        return "other recipe"
    return direction(against_claim(claim, row), "compatible")
