"""Published figures beside measured ones, by each paper's own protocol and metrics."""

from collections.abc import Sequence

import numpy as np

from bench.data.protocols import CORRECTED_T, FIVE_BY_TWO
from bench.report.glossary import aug_text, key, method_text
from bench.report.markdown import bullets, escape, table
from bench.report.ranking import learning_curves_of
from bench.report.row_page import inclusive_accuracy
from bench.results.comparison import published_test
from bench.results.number_phrases import NOTHING, p_text, percent, span
from bench.results.rows import Row
from bench.results.significance import pooled_t_test
from bench.studies.shoulder import claims
from bench.studies.shoulder.claims import (
    Claim,
    against_claim,
    all_claims,
    closest_pair,
    closest_row,
    is_share_of,
    verdict,
)

_SHARED = {"precision": "macro_precision", "recall": "macro_recall"}
_PAPERS = {
    "Sultan": (
        "[Sultan et al. 2021](https://doi.org/10.3390/jpm11060482)",
        "Metrics are means over folds, and F1 is the harmonic mean of macro precision and macro recall.",
        {"f1": "harmonic_f1", **_SHARED},
    ),
    "Sivari": (
        "[Sivari et al. 2022](https://doi.org/10.3390/healthcare10030580)",
        "One test set of 60 images. Averages are macro, and AUC comes from predicted labels.",
        {"f1": "macro_f1", **_SHARED, "auc": "macro_label_auc"},
    ),
}


_KEY = (
    "Figures are in percent. At the `paper` budget, our accuracy is **compatible** with a claim, or **higher** or "
    "**lower**, by a 95% interval of the difference that allows for the sampling error of both. An **other recipe** "
    "settles nothing about the claim"
)


def headlines(rows: Sequence[Row]) -> list[str]:
    """Returns the Markdown blocks that set each paper's best figure beside ours for the same method."""
    lines, found = [], []
    for paper in _PAPERS:
        claim = max(_claims_of(paper), key=lambda claim: float(claim.accuracy))
        row, ours = closest_row(rows, claim.method, claim.aug, claim.protocol), [NOTHING, "not run"]
        if row:
            ours = [percent(row.fold_scores().mean(), 2), verdict(claim, row)]
            found.append(row)
        link = f"[{paper}](papers/{paper.lower()}.md)"
        lines.append([link, escape(f"{claim.method}+{claim.aug}"), claim.protocol, claim.accuracy, *ours])
    notes = [
        f"Our {escape(row.spec.name)} is {method_text(row.spec)}, with {aug_text(row.spec)}, "
        f"at the `{row.spec.budget}` budget, by {row.protocol.description}."
        for row in found
    ]
    header = ["paper", "its best method", "protocol", "published", "ours", "verdict"]
    return ["## The papers' headlines", f"{_KEY}.", table(header, lines, left=(0, 1, 2, 5)), " ".join(notes)]


def sultan_blocks(rows: Sequence[Row]) -> list[str]:
    """Returns the Markdown blocks that set Sultan's figures and t-tests beside ours."""
    by_eye = (
        f"Ten people without medical training, judging the same test images by eye, are reported to score "
        f"{claims.SULTAN_BY_EYE}% (its Table 10). That is the paper's claim, and was not tested here."
    )
    return [*_paper("Sultan", rows), *_sultan_t_tests(rows), "## By eye", by_eye]


def sivari_blocks(rows: Sequence[Row]) -> list[str]:
    """Returns the Markdown blocks that set Sivari's figures, t-tests and learning curve beside ours."""
    claimed = _claims_of("Sivari")
    odd = [claim.accuracy for claim in claimed if not is_share_of(claim, 60)]
    sixtieths = (
        f"One pass over 60 images gives an accuracy that is a multiple of 1/60. {len(odd)} of the paper's "
        f"{len(claimed)} accuracies are not, {odd[0]} among them, so they cannot come from one pass over those images. "
        "An average or another definition could give them; we do not know how they were computed."
    )
    others = (
        f"{study}: {score}% ({protocol}), by {method}." for study, method, protocol, score in claims.OTHER_STUDIES
    )
    return [
        *_paper("Sivari", rows),
        "## Accuracies on 60 images",
        sixtieths,
        *_sivari_t_tests(rows),
        *_sivari_learning_curve(rows),
        "## Other studies",
        "Unverified claims, as Sivari's Table 9 lists them. Each has its own split, and none was run here.",
        bullets(others),
    ]


def _claims_of(paper: str) -> list[Claim]:
    return [claim for claim in all_claims() if claim.paper == paper]


def _paper(paper: str, rows: Sequence[Row]) -> list[str]:
    citation, definitions, metrics = _PAPERS[paper]
    closest = {claim: closest_row(rows, claim.method, claim.aug, claim.protocol) for claim in _claims_of(paper)}
    measured = [(claim, row) for claim, row in closest.items() if row]
    blocks = [
        f"{citation}. {definitions} {_KEY}, and nor does a figure that the paper has **quoted** from another study."
    ]
    blocks.append(key(row.spec for _, row in measured))
    for protocol in dict.fromkeys(claim.protocol for claim, _ in measured):
        pairs = [(claim, row) for claim, row in measured if claim.protocol == protocol]
        blocks += [f"## {protocol}", f"`{protocol}` is {pairs[0][1].protocol.description}.", *_tables(pairs, metrics)]
    if unrun := [
        f"Table {claim.table}, {claim.accuracy}%: {_command(claim)}" for claim, row in closest.items() if not row
    ]:
        blocks += [f"## Not run: {len(unrun)} of its {len(closest)} rows", bullets(unrun)]
    return blocks


def _command(claim: Claim) -> str:
    return f"`bench run --method {claim.method} --aug {claim.aug} --protocol {claim.protocol} --budget paper`"


def _tables(pairs: list[tuple[Claim, Row]], metrics: dict[str, str]) -> list[str]:
    accuracies, others = [], []
    for claim, row in pairs:
        name, gap = escape(row.spec.name), span(against_claim(claim, row).interval, between=" to ")
        ours = percent(row.fold_scores().mean(), 2)
        accuracies.append([name, claim.table, claim.accuracy, ours, gap, verdict(claim, row)])
        if claim.f1:
            cells = (
                f"{getattr(claim, theirs)} / {percent(row.fold_scores(metric).mean(), 2)}"
                for theirs, metric in metrics.items()
            )
            others.append([name, *cells])
    blocks = [table(["row", "table", "published", "ours", "difference", "verdict"], accuracies, left=(0, 5))]
    if pairs[0][1].protocol.tests_unseen_classes:
        inclusive = ", ".join(f"{escape(row.spec.name)} {percent(inclusive_accuracy(row), 2)}" for _, row in pairs)
        blocks.append(f"With each query left in its class's mean, ours are: {inclusive}.")
    titles = [name.upper() if len(name) < 4 else name for name in metrics]
    return blocks + (["Other metrics, published / ours:", table(["row", *titles], others)] if others else [])


def _sivari_learning_curve(rows: Sequence[Row]) -> list[str]:
    claim = (
        "From its Figure 3, the paper expects more training images to raise the accuracy of every head but the two "
        "naive Bayes and AdaBoost."
    )
    lines = []
    for curve in learning_curves_of(rows):
        if curve[0].spec.method.startswith("densenet201_"):
            points = ", ".join(f"{percent(row.accuracy)}% from {row.train_images:.0f}" for row in curve)
            lines.append(f"{escape(curve[0].spec.name)}, under `{curve[0].spec.protocol}`: {points} images.")
    measured = bullets(lines) or "No head's curve has been run here; `--shares` runs one."
    return ["## Learning curves", claim, measured]


def _sultan_t_tests(rows: Sequence[Row]) -> list[str]:
    lines = []
    for method, published in claims.SULTAN_TABLE_14.items():
        if found := closest_pair(rows, ("dre_net", method), "ria", "cv10"):
            proposed, other = found
            names = ("accuracy", *_PAPERS["Sultan"][2].values())
            samples = [np.concatenate([row.fold_scores(name) for name in names]) for row in (proposed, other)]
            pooled, corrected = pooled_t_test(*samples), published_test(CORRECTED_T, proposed, other)
            pair = f"{escape(other.spec.name)}, `{other.spec.budget}`"
            points = percent(proposed.accuracy - other.accuracy)
            measured = f"{pooled.p:.2g}" if pooled else NOTHING, p_text(corrected.p) if corrected else NOTHING
            lines.append([pair, points, published, *measured])
    note = (
        "Its Table 14 takes four metrics on ten folds as 40 independent values, which overstates significance. "
        "That test ranks nothing here. In the paper, DRE-Net is the higher of each pair."
    )
    header = ["dre_net against", "points", "published p", "our pooled p", "Nadeau–Bengio p"]
    return ["## Its t-tests", note, table(header, lines)] if lines else []


def _sivari_t_tests(rows: Sequence[Row]) -> list[str]:
    lines = []
    for heads, (t, p) in claims.SIVARI_TABLE_7.items():
        if found := closest_pair(rows, [f"densenet201_{head}" for head in heads], "none", "5x2cv"):
            one, other = found
            test = published_test(FIVE_BY_TWO, one, other)
            our_t, our_p = (f"{test.statistic:.3f}", p_text(test.p)) if test else (NOTHING, NOTHING)
            pair = f"{heads[0]} (`{one.spec.budget}`) against {heads[1]} (`{other.spec.budget}`)"
            lines.append([pair, f"{t:.3f} / {our_t}", f"{p_text(p)} / {our_p}"])
    note = "Its Table 7, the 5×2cv paired t-test, published / ours:"
    return ["## Its t-tests", note, table(["heads", "t", "p"], lines)] if lines else []
