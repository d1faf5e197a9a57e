"""Where a fold's result came from, without paths or host names."""

import functools
import platform
import shutil
import subprocess
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import cast, get_args

import torch

from bench.engine.runtime import Precision, choose_dtype, describe, precision_name
from bench.results.command import command_for
from bench.results.schema import Provenance, Scalar, Spec

_LIBRARIES = ("implant-bench", "numpy", "optuna", "pillow", "scikit-learn", "timm", "torch", "xgboost", "xgboost-cpu")


def provenance(spec: Spec, device: str, threads: int, precision: Scalar, card_share: float = 1.0) -> Provenance:
    """Returns the record of where and when a fold finished. `precision` is the method's parameter, if it has one."""
    place, arithmetic = torch.device(device), None
    if precision in get_args(Precision):
        arithmetic = precision_name(place, choose_dtype(place, cast(Precision, precision)))
    return Provenance(
        versions=_versions(),
        commit=_commit(),
        hardware=describe(place),
        device=place.type,
        threads=threads,
        card_share=1.0 if device == "cpu" else card_share,
        precision=arithmetic,
        command=command_for(spec),
        finished=datetime.now(UTC),
    )


@functools.cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        for package in distributions(name=name):
            found.setdefault(name, package.version)  # of two on the path, the first is imported
    return found


@functools.cache
def _commit() -> str | None:
    """Only when this package runs from its own checkout."""
    root = Path(__file__).parents[2]
    if not ((root / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=False).stdout.strip() or None
