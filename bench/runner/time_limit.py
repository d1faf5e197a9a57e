"""`--time-limit`: the largest of `auto`'s plans that this machine is estimated to finish in time."""

import functools
import re
from dataclasses import replace
from typing import Any, NamedTuple

from bench.console import duration
from bench.data.scan import Scanner
from bench.errors import BenchError
from bench.results.schema import Budget
from bench.runner.plan import Plan, make_plan
from bench.runner.preflight import preflight
from bench.runner.request import Request
from bench.workspace import Workspace

_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


class _Size(NamedTuple):
    budget: Budget
    is_tuned: bool
    changes: dict[str, Any]


_SIZES = (
    _Size("quick", False, {"portfolio": "tiny", "depth": 0, "epochs": 4, "views": 1, "test_views": 1}),
    _Size("quick", False, {"portfolio": "tiny", "epochs": 4, "views": 2, "test_views": 2}),
    _Size("quick", False, {"portfolio": "tiny", "epochs": 6, "views": 3, "test_views": 3}),
    _Size("quick", False, {"portfolio": "tiny"}),
    _Size("quick", False, {}),
    _Size("quick", True, {}),
    _Size("standard", False, {}),
    _Size("standard", True, {}),
)
"""From the shortest to the longest."""


def seconds_in(limit: str) -> float:
    """Returns the seconds of a time such as 90, 90s, 15m or 1.5h."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]*)", limit.strip().lower())
    if not match or match[2] not in _SECONDS_IN:
        raise BenchError(f"--time-limit takes a time such as 90s, 15m or 2h, not {limit!r}.")
    return float(match[1]) * _SECONDS_IN[match[2]]


def plan_within_limit(workspace: Workspace, request: Request, scanner: Scanner) -> Plan:
    """Returns the largest plan that fits the request's limit, and does not exceed any budget that it names.

    The estimate is of all the folds asked for, from an empty cache, so a command that resumes picks the same plan.
    """
    limit, scanner = seconds_in(str(request.time_limit)), functools.lru_cache(maxsize=1)(scanner)
    if request.method != "auto":
        raise BenchError("--time-limit picks among the plans of --method auto. For other methods, use --budget.")
    if request.ray or request.space or request.trials is not None or request.budget == "paper":
        raise BenchError("--time-limit picks the plan for this machine. Leave out --ray, --space, --trials and paper.")
    chosen = None
    for size in _SIZES:
        if size.budget == "standard" and request.budget == "quick":
            break
        sized = replace(
            request, budget=size.budget, trials=None if size.is_tuned else 0, set=size.changes | request.set
        )
        plan = make_plan(workspace, sized, scanner)
        try:
            seconds = preflight(plan, len(plan.folds), download=False).seconds
        except BenchError:  # this one needs more memory, or more images to tune on
            if chosen is None:
                raise
            break
        if seconds > limit:
            break
        chosen = plan
    if chosen is None:
        raise BenchError(
            f"The smallest plan takes roughly {duration(seconds)} here. Raise --time-limit, or use fewer folds "
            "with --protocol cv3."
        )
    return chosen
