"""The questions that the benchmark asks of the X-rays: one Holm family, whose size no result can change."""

from collections.abc import Sequence
from typing import NamedTuple

from bench.report.markdown import escape
from bench.results.comparison import ALPHA, estimate_difference
from bench.results.metrics import METRICS
from bench.results.number_phrases import p_text, percent, span
from bench.results.rows import Row, by_reading
from bench.results.significance import Estimate, holm
from bench.studies.shoulder.claims import Claim, against_claim, all_claims, direction


class _Wanted(NamedTuple):
    """The description of a row that a contrast needs."""

    name: str
    protocol: str = "cv10"
    budget: str = "quick"
    own_trials: int | None = None

    def __str__(self) -> str:
        return f"{escape(self.name)} untuned" if self.own_trials == 0 else escape(self.name)

    def among(self, rows: Sequence[Row]) -> Row | None:
        """Returns the first row that fits this description and has no other changes, or None."""
        for row in rows:
            spec = row.spec
            changed = spec.fixed or spec.own_space or spec.own_metric or spec.split_seed or spec.train_share < 1
            if not changed and (spec.name, spec.protocol, spec.budget, spec.own_trials) == self:
                return row
        return None


_DRE_NET, _HYBRID = _Wanted("dre_net+ria"), _Wanted("densenet201_lr+none")
_SIVARI = _HYBRID._replace(protocol="holdout", budget="paper")
_FAMILY: list[tuple[str, _Wanted, _Wanted | None]] = [
    ("Does RIA help at equal steps?", _DRE_NET, _Wanted("dre_net+none")),
    ("Is it better than random views?", _DRE_NET, _Wanted("dre_net+random")),
    ("Is sequential better than end-to-end?", _DRE_NET, _Wanted("dre_net_e2e+ria")),
    ("Does the ensemble beat DenseNet-201?", _DRE_NET, _Wanted("densenet201+ria")),
    ("Does Sivari's best figure hold?", _SIVARI, None),
    ("Does tuning help a network?", _DRE_NET, _DRE_NET._replace(own_trials=0)),
    ("Does tuning help a hybrid?", _HYBRID, _HYBRID._replace(own_trials=0)),
]


def contrasts_blocks(rows: Sequence[Row]) -> list[str]:
    """Returns the Markdown blocks of the planned contrasts, or none if no contrast has been run."""
    readings = by_reading(rows)
    outcomes = [
        next(filter(None, (_outcome(same, one, other) for same in readings)), None) for _, one, other in _FAMILY
    ]
    if not any(outcomes):
        return []
    blocks = [
        f"One family of {len(_FAMILY)} tests of accuracy, in which one that was not run counts with p = 1. Every one "
        "involves a row that had already been run when the family was fixed, so none was planned blind. Rows are under "
        "`cv10` at `quick`, in the best grouping that both were run in. The published figure meets its own recipe."
    ]
    adjusted = holm([outcome.test.p if outcome else 1.0 for outcome in outcomes])
    for (question, one, other), outcome, p in zip(_FAMILY, outcomes, adjusted, strict=True):
        answer = "**not run**."
        if outcome:
            verdict = direction(outcome, "not distinguished" if other else "compatible")
            if outcome.test.p < ALPHA <= p:
                verdict += ", but not after adjustment"
            answer = (
                f"**{verdict}**. The difference is {percent(outcome.difference)} points (95% interval "
                f"{span(outcome.interval, between=' to ')}), with p {p_text(outcome.test.p)}, or {p_text(p)} by Holm."
            )
        blocks += [f"## {question}", f"{one} against {other or _claimed(one).accuracy}: {answer}"]
    return blocks


def _claimed(wanted: _Wanted) -> Claim:
    return next(claim for claim in all_claims() if (f"{claim.method}+{claim.aug}", claim.protocol) == wanted[:2])


def _outcome(rows: Sequence[Row], one: _Wanted, other: _Wanted | None) -> Estimate | None:
    """Compares `one` with `other`, or with its published figure if there is no other. Returns None if not run."""
    first, second = one.among(rows), other and other.among(rows)
    if first and other is None:
        return against_claim(_claimed(one), first)
    if first and second and first.split == second.split:
        return estimate_difference(first, second, METRICS["accuracy"])
    return None
