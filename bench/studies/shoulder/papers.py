"""Published figures beside measured ones, by each paper's own protocol and metrics."""

from collections.abc import Sequence

import numpy as np

from bench.data.protocols import CORRECTED_T, FIVE_BY_TWO
from bench.report.markdown import escape, table
from bench.report.row_page import inclusive_accuracy
from bench.results.comparison import published_test
from bench.results.number_phrases import NOTHING, p_text, percent, span
from bench.results.rows import Row
from bench.results.significance import pooled_t_test
from bench.studies.shoulder import claims
from bench.studies.shoulder.claims import Claim, against_claim, all_claims, closest_pair, closest_row, verdict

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


def published_section(rows: Sequence[Row]) -> list[str]:
    """Returns the Markdown blocks that set each paper's figures and t-tests beside ours."""
    return [
        "## Published beside measured",
        "Cells read published / measured, in percent. At the `paper` budget, our accuracy is **compatible** with a "
        "claim, or **higher** or **lower**, by a 95% interval of the difference that allows for the sampling error of "
        "both. Another budget is another recipe, and settles nothing about the claim.",
        *_paper("Sultan", rows),
        *_sultan_t_tests(rows),
        *_paper("Sivari", rows),
        *_sivari_t_tests(rows),
        "### Other studies",
        "Unverified claims, as Sivari's Table 9 lists them. Each has its own split, and none was run here.",
        table(["study", "method", "protocol", "claimed accuracy"], claims.OTHER_STUDIES, left=(0, 1, 2)),
    ]


def _paper(paper: str, rows: Sequence[Row]) -> list[str]:
    title, definitions, metrics = _PAPERS[paper]
    claimed = [claim for claim in all_claims() if claim.paper == paper]
    closest = {claim: closest_row(rows, claim.method, claim.aug, claim.protocol) for claim in claimed}
    measured = [_measured(claim, row, metrics) for claim, row in closest.items() if row]
    metric_titles = [name.upper() if len(name) < 4 else name for name in metrics]
    header = ["row", "protocol", "table", "accuracy", "ours minus theirs", *metric_titles, "verdict"]
    blocks = [f"### {title}", definitions, table(header, measured, left=(0, 1, len(header) - 1)) if measured else ""]
    if unrun := [[claim.table, claim.accuracy, _command(claim)] for claim, row in closest.items() if not row]:
        listing = table(["table", "claimed accuracy", "command"], unrun, left=(2,))
        summary = f"Not run: {len(unrun)} of its {len(closest)} rows"
        blocks.append(f"<details><summary>{summary}</summary>\n\n{listing}\n\n</details>")
    return blocks


def _command(claim: Claim) -> str:
    return f"`bench run --method {claim.method} --aug {claim.aug} --protocol {claim.protocol} --budget paper`"


def _measured(claim: Claim, row: Row, metrics: dict[str, str]) -> list[str]:
    def beside(name: str, metric: str) -> str:
        return f"{getattr(claim, name) or NOTHING} / {percent(row.fold_scores(metric).mean(), 2)}"

    accuracy = beside("accuracy", "accuracy")
    if row.protocol.tests_unseen_classes:
        accuracy += f" ({percent(inclusive_accuracy(row), 2)} with the query in its mean)"
    others = [beside(name, metric) for name, metric in metrics.items()]
    interval = span(against_claim(claim, row).interval, between=" to ")
    return [escape(row.name), claim.protocol, claim.table, accuracy, interval, *others, verdict(claim, row)]


def _sultan_t_tests(rows: Sequence[Row]) -> list[str]:
    lines = []
    for method, published in claims.SULTAN_TABLE_14.items():
        if found := closest_pair(rows, ("dre_net", method), "ria", "cv10"):
            proposed, other = found
            names = ("accuracy", *_PAPERS["Sultan"][2].values())
            samples = [np.concatenate([row.fold_scores(name) for name in names]) for row in (proposed, other)]
            pooled, corrected = pooled_t_test(*samples), published_test(CORRECTED_T, proposed, other)
            pair = " against ".join(f"{escape(row.name)} (`{row.spec.budget}`)" for row in (proposed, other))
            points = percent(proposed.accuracy - other.accuracy)
            measured = f"{pooled.p:.2g}" if pooled else NOTHING, p_text(corrected.p) if corrected else NOTHING
            lines.append([pair, points, published, *measured])
    note = (
        "Its Table 14 takes four metrics on ten folds as 40 independent values, which overstates significance. "
        "That test ranks nothing here. In the paper, DRE-Net is the higher of each pair."
    )
    header = ["pair", "measured, points", "published p", "measured, pooled p", "Nadeau–Bengio p"]
    return [note, table(header, lines)] if lines else []


def _sivari_t_tests(rows: Sequence[Row]) -> list[str]:
    lines = []
    for heads, (t, p) in claims.SIVARI_TABLE_7.items():
        if found := closest_pair(rows, [f"densenet201_{head}" for head in heads], "none", "5x2cv"):
            one, other = found
            test = published_test(FIVE_BY_TWO, one, other)
            our_t, our_p = (f"{test.statistic:.3f}", p_text(test.p)) if test else (NOTHING, NOTHING)
            pair = f"{heads[0]} (`{one.spec.budget}`) against {heads[1]} (`{other.spec.budget}`)"
            lines.append([pair, f"{t:.3f} / {our_t}", f"{p_text(p)} / {our_p}"])
    return ["Its Table 7, the 5×2cv paired t-test:", table(["heads", "t", "p"], lines)] if lines else []
