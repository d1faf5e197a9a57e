"""The commands that read a workspace's results, or add to them."""

from dataclasses import dataclass
from pathlib import Path

from bench.errors import BenchError
from bench.files import user_path
from bench.results.document import read_result
from bench.results.schema import Result
from bench.results.store import Store
from bench.tracking.tracker import log_results


@dataclass(frozen=True)
class ImportReport:
    results: list[Result]
    new_folds: int


def status() -> list[Result]:
    """Every run with a finished fold. A result's `missing` lists its other folds."""
    return sorted(
        Store().all(),
        key=lambda r: (r.spec.data.name, r.spec.protocol, r.spec.name, r.spec.budget, r.spec.split_seed, r.spec.seed),
    )


def import_results(*sources: str | Path, track: bool = True) -> ImportReport:
    """Add results from files, folders, workspaces or MLflow URIs. If any is unsound, none is added."""
    if not sources:
        raise BenchError("Give at least one result file, folder, workspace or MLflow URI.")
    found, refusals = [], []
    for source in sources:
        if "://" in str(source):
            from bench.tracking.pull import pull_results

            found += pull_results(str(source))
            continue
        for path in _result_files(user_path(source)):
            try:
                found.append(read_result(path))
            except BenchError as error:
                refusals.append(str(error))
    if refusals:
        raise BenchError("\n".join([*refusals, "Nothing was imported."]))
    added = [Store().add(result) for result in found]
    merged = list({result.id: result for result, _ in added}.values())
    if track:
        log_results(merged)
    return ImportReport(merged, sum(new for _, new in added))


def _result_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    folder = source / "results" if (source / "results").is_dir() else source
    if not (paths := sorted(folder.glob("[!.]*.json"))):
        raise BenchError(f"{source} holds no results. Give a results folder, a workspace, or result files.")
    return paths
