"""`fit` and `enroll`, which write a saved model. Its folder appears whole or not at all, and replaces nothing."""

import contextlib
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.api.leaderboards import published_in
from bench.api.predictions import NO_MEMORY, as_file_name, open_model_and_images
from bench.api.rows import RowLike, as_row
from bench.api.runs import plan_and_print, request_of, run_plan
from bench.console import say
from bench.data.cards import card_named
from bench.data.images import Images
from bench.data.protocols import EXTERNAL, protocol_named
from bench.data.sources.entries import tidy
from bench.errors import BenchError, if_out_of_memory
from bench.files import user_path, write_atomically
from bench.methods.lookup import create_method
from bench.methods.own.code import imported
from bench.models.description import Description, read_description
from bench.models.enrolment import with_class
from bench.models.folder import model_files, read_model, stored_files, write_model
from bench.models.predictor import Predictor
from bench.models.training import calibration_splits, train_predictor
from bench.report.ranking import Ranked
from bench.results.command import ignores_copies
from bench.results.rows import Row, find_row, rows_of
from bench.results.schema import Result, Spec
from bench.results.store import Store
from bench.runner.events import ALL_IMAGES
from bench.runner.job import Job
from bench.runner.locks import claimed
from bench.runner.method_names import file_named, offer_name
from bench.runner.plan import Plan
from bench.runner.preflight import Schedule, preflight
from bench.workspace import Workspace

_PUBLISHED = Path("leaderboard")
_RELOAD_CHECKED_ON = 8


@dataclass(frozen=True, repr=False)
class Saved:
    """A saved model's folder, and the description that is stored in it."""

    folder: Path
    description: Description

    def __repr__(self) -> str:
        return f"<Saved {self.description.spec.name} in {self.folder}>"

    def __fspath__(self) -> str:
        return str(self.folder)


@if_out_of_memory("The fit ran out of memory. Lower batch_size or image_size with --set.")
def fit(method: Any = None, out: str | Path = "model", *, row: RowLike | None = None, **options: Any) -> Saved:
    """Tunes and trains a method on all the images, saves the model in the new folder `out`, and returns it as `Saved`.

    The method is cross-validated first, unless that is already done. `row` names a row of the workspace or of
    `./leaderboard`, in place of `method`; with it, `method` only says where the row's file now lies. `options` are
    those of `run`.
    """
    if isinstance(method, Result | Row | Ranked):
        method, row = None, method
    if not (method or row) or (method and row and ".py:" not in str(method)):
        raise BenchError("Give either --method NAME, or --from ROW for a row of the workspace or the leaderboard.")
    workspace, folder = Workspace.from_environment(), user_path(out)
    _check_free(workspace, folder)
    with contextlib.redirect_stdout(sys.stderr):
        if row:
            plan = _plan_of_row(workspace, row if isinstance(row, str) else as_row(row, []).id, method, options)
        else:
            plan = plan_and_print(workspace, request_of(method=method, **options))
        unseen = protocol_named(plan.spec.protocol).tests_unseen_classes
        if plan.request.test:
            raise BenchError("A model is fitted to all of --data. Leave out --test, and give its images to `predict`.")
        if unseen or plan.spec.train_share < 1 or plan.request.folds is not None:
            raise BenchError("A model's card needs a whole run that tests the trained classes. Use --protocol cv10.")
        result = run_plan(plan)
        scratch = workspace.scratch(plan.spec.id, "all")
        with claimed(workspace, plan.spec.id, [ALL_IMAGES]):
            predictor, device = _train_on_all_images(plan, result, scratch)
            with _blaming_own_method(plan), imported(plan.info.code):
                files = model_files(predictor.model, plan.info)
            saved = _save(folder, predictor, files, lambda staged: _check_reload(staged, predictor, plan, device))
            shutil.rmtree(scratch, ignore_errors=True)
    return saved


@if_out_of_memory(NO_MEMORY)
def enroll(
    model: str | Path,
    label: str,
    *inputs: str | Path,
    out: str | Path | None = None,
    skip_bad: bool = False,
    device: str | None = None,
    trust_code: bool = False,
) -> Saved:
    """Saves a copy of `model` that also knows the class `label`, from the images in `inputs`, and returns it.

    It is tested on those images, each left out in turn, and is not saved if it misses most of them. The figures are in
    `description.enrolment`. Its folder is `out`, or else MODEL-LABEL. The other arguments are those of `predict`.
    """
    if not (label := tidy(label)) or not label.isprintable():
        raise BenchError("--label needs a name, in printable characters.")
    source = user_path(model)
    folder = user_path(out or f"{source.resolve() if source.name in ('', '..') else source}-{as_file_name(label)}")
    predictor, queries = open_model_and_images(source, inputs, skip_bad, device, trust_code, to_enrol=True)
    _check_free(Workspace.from_environment(), folder)
    with contextlib.redirect_stdout(sys.stderr):
        enrolled = with_class(predictor, label, queries)
    return _save(folder, enrolled, stored_files(source, predictor.description))


def _plan_of_row(workspace: Workspace, name: str, method: str | None, options: dict[str, Any]) -> Plan:
    """Returns the plan that repeats a row's run, with `options` overriding the row's own."""
    stored = [result for found in published_in(workspace, _PUBLISHED).values() for result in found]
    stored += Store(workspace).all()
    results = {result.id: result for result in stored if not result.missing}
    if not results:
        raise BenchError(f"Neither the workspace nor {_PUBLISHED} has a complete row. Use --method {name}.")
    row = find_row(rows_of(results.values()), name)
    if row.spec.imported or row.spec.protocol == EXTERNAL:
        raise BenchError(f"{row.name} was not cross-validated here, so it cannot be fitted. Give --method.")
    if method and user_path(file := method.rpartition(":")[0]).is_file() and ".py:" in row.spec.method:
        offer_name(workspace, row.spec.method.rpartition(":")[0], user_path(file).resolve())
    own = _options_of(row.spec) | {"method": method or _method_of(workspace, row.spec)}
    plan = plan_and_print(workspace, request_of(**own | options | {"set": own["set"] | options.get("set", {})}))
    if plan.spec.data.digest != row.spec.data.digest and options.get("data") is None:
        raise BenchError(f"{row.name} was run on {row.spec.data.name}, not {plan.spec.data.name}. Give --data.")
    attempts = [r for r in results.values() if plan.spec.model_copy(update={"attempt": r.spec.attempt}).id == r.id]
    if attempts:
        latest = max(attempts, key=lambda run: run.spec.attempt)
        if latest.spec.attempt >= plan.spec.attempt:
            plan = replace(plan, spec=Store(workspace).add(latest)[0].spec)
    else:
        say(f"The data, options or code differ from those of {row.name}, so its figures must be measured again.")
    return plan


def _method_of(workspace: Workspace, spec: Spec) -> str:
    """Returns the value of `--method` that means the row's method in this working folder."""
    if ".py:" not in spec.method:
        return spec.method
    name, _, class_name = spec.method.rpartition(":")
    if not (file := file_named(workspace, name)).exists():
        raise BenchError(f"The row's file, {name}, is not here. Add --method FILE:{class_name}, to say where it lies.")
    return f"{file}:{class_name}"


def _options_of(spec: Spec) -> dict[str, Any]:
    """Returns the options of `run` that repeat this run."""
    card, about = card_named(spec.data.key), spec.data.about
    shared = spec.model_dump(include={"aug", "protocol", "budget", "seed", "split_seed", "skip_bad"})
    return shared | {
        "data": card.source if card and not card.is_default else None,
        "trials": spec.own_trials,
        "set": spec.fixed,
        "space": spec.own_space,
        "ignore_copies": ignores_copies(spec),
        "metric": spec.own_metric,
        "positive": about and about.positive,
        "label": about and about.label,
        "patient": about and about.patient,
    }


def _train_on_all_images(plan: Plan, result: Result, scratch: Path) -> tuple[Predictor, str]:
    """Returns a predictor that is trained on all the images, and the device that it is on."""
    schedule = _schedule_of_fit(plan)
    say(f"Fitting the model to save: {schedule}.")
    job, device = Job.of(plan, schedule.threads), schedule.devices[0]
    return train_predictor(job, result, job.data, ALL_IMAGES, device, scratch), device


def _schedule_of_fit(plan: Plan) -> Schedule:
    """Returns the schedule of one fold that trains on all the images, with the time of the calibration added."""
    data = plan.dataset.labelled
    request = replace(plan.request, ray=None, workers=1)
    whole = replace(plan, request=request, splits=[(np.arange(len(data)), np.arange(0))], folds=[0])
    schedule = preflight(whole, 1)
    with imported(plan.info.code):
        splits = calibration_splits(Job.of(plan), create_method(plan.info), data, ALL_IMAGES)
    untuned = replace(plan.space.untuned(), trials=0)
    calibration = replace(whole, spec=plan.spec.model_copy(update={"trials": 0}), space=untuned, splits=splits)
    seconds = preflight(calibration, len(splits)).own_seconds
    return replace(schedule, own_seconds=schedule.own_seconds + seconds)


def _check_reload(folder: Path, predictor: Predictor, plan: Plan, device: str) -> None:
    """Reloads the saved model, and fails if it scores a few images differently."""
    images = next(plan.dataset.labelled.images.batches(_RELOAD_CHECKED_ON))
    with _blaming_own_method(plan):
        reloaded = read_model(folder, device=device, trust_code=True)
        if not np.allclose(_scores(reloaded, images), _scores(predictor, images), atol=0.02):  # a GPU varies a little
            raise ValueError("once reloaded, it gives other scores")


def _scores(predictor: Predictor, images: Images) -> np.ndarray:
    with imported(predictor.code):
        return predictor.model.scores(images)


@contextlib.contextmanager
def _blaming_own_method(plan: Plan) -> Iterator[None]:
    """Turns a failure to save or reload a user's own method into an error that says what the method needs."""
    try:
        yield
    except (BenchError, OSError):
        raise
    except Exception as error:
        if plan.info.backbones:
            raise
        raise BenchError(
            f"Cannot save the model of {plan.info.name} ({type(error).__name__}: {error}). "
            "Give its Model a `state` and its Method a `restore`, as docs/adding-a-method.md describes."
        ) from error


def _check_free(workspace: Workspace, folder: Path) -> None:
    """Fails, before any work is done, unless the folder is new or empty and can be made."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BenchError(f"{folder} exists already. Give another --out, or remove it.")
    if any(place.is_relative_to(folder.resolve()) for place in (Path.cwd(), workspace.folder)):
        raise BenchError(f"A model needs a folder of its own, and {folder} is in use. Give --out {folder / 'model'}.")
    _staging(folder).rmdir()


def _save(
    folder: Path, predictor: Predictor, files: Mapping[str, bytes], check: Callable[[Path], None] = lambda staged: None
) -> Saved:
    """Writes the model to a temporary folder, calls `check` on that, and moves it into place."""
    from bench.tracking.pyfunc import mlflow_files

    staged = _staging(folder)
    try:
        write_model(staged, predictor, files)
        for name, content in mlflow_files().items():
            write_atomically(staged / name, content)
        check(staged)
        staged.replace(folder.resolve())
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    return Saved(folder, read_description(folder))


def _staging(folder: Path) -> Path:
    """Makes and returns a hidden temporary folder beside this one."""
    staged = folder.resolve().parent / f".{uuid.uuid4().hex}.partial"
    staged.mkdir(parents=True)
    return staged
