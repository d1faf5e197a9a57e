"""Predictions that were made elsewhere on our folds, as results."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import numpy as np

from bench.data.sources.entries import bare, plain_number, tidy
from bench.data.sources.tables import read_table
from bench.errors import BenchError
from bench.hashing import digest
from bench.results.command import command_for
from bench.results.document import assemble_result, fold_of
from bench.results.metrics import PROBABILITY_DECIMALS, Predictions, usual_metric
from bench.results.schema import Provenance, Result, Spec
from bench.runner.division import Division
from bench.runner.request import Request

_NAMED = 3
_Answer = tuple[int, tuple[float, ...] | None]
"""The predicted class, and the probabilities if there are any."""


def results_from(path: Path, request: Request, division: Division) -> list[Result]:
    """Returns a result for each seed in a table of predictions. Raises BenchError unless it has exactly these folds."""
    try:
        table = read_table(path, {"path", "fold", "predicted"})
        reader = _Reader.of(table.header, division)
        answers: dict[int, dict[tuple[int, int], _Answer]] = defaultdict(dict)
        for line, row in table.rows.items():
            try:
                reader.add(dict(zip(map(_header, table.header), map(_unquoted, row), strict=True)), answers)
            except ValueError as error:
                raise ValueError(f"line {line} {error}") from error
        for of_seed in answers.values() or [{}]:
            _refuse_missing(of_seed, division)
    except ValueError as error:
        raise BenchError(f"{path}: {error}. Nothing was imported.") from error
    except OSError as error:
        raise BenchError(f"Cannot read {path}: {error.strerror}.") from error
    version = digest(sorted((seed, sorted(found.items())) for seed, found in answers.items()))
    return [_result(request, division, seed, version, found) for seed, found in sorted(answers.items())]


@dataclass(frozen=True)
class _Reader:
    """Checks each line of a table against the dataset and its folds."""

    classes: tuple[str, ...]
    labels: np.ndarray
    images: dict[str, list[int]]
    """By path. Crops of one file share theirs."""
    folds: list[list[int]]
    """Those that test each image."""
    scored: list[str]
    """The classes that have a column of probabilities."""

    @classmethod
    def of(cls, header: list[str], division: Division) -> "_Reader":
        dataset, headers = division.dataset, list(map(_header, header))
        scored = [name for name in dataset.classes if f"p({name.casefold()})" in headers]
        given = sum(name.startswith("p(") for name in headers)
        is_whole = given == len(scored) and (len(scored) in (0, len(dataset.classes)) or len(dataset.classes) == 2)
        if not {"path", "fold"} <= set(headers) or not is_whole or not (scored or "predicted" in headers):
            wanted = ", ".join(f"p({name})" for name in dataset.classes)
            raise ValueError(f"it needs the columns path and fold, and then predicted, or all of {wanted}")
        images: dict[str, list[int]] = defaultdict(list)
        for at, picture in enumerate(dataset.pictures):
            for path in set(picture.paths):
                images[_path(path)].append(at)
        return cls(dataset.classes, dataset.labelled.labels, images, division.folds_by_image(), scored)

    def add(self, cells: dict[str, str], answers: dict[int, dict[tuple[int, int], _Answer]]) -> None:
        """Adds a line's answer, by its seed, fold and image. A line without a fold is of an image for training."""
        path, fold = cells["path"], plain_number(cells["fold"])
        if not (images := self.images.get(_path(path))):
            raise ValueError(f"has {path}, which is not among the dataset's images")
        if len(images) > 1:
            raise ValueError(f"has {path}, which stands for several crops; save each as a file of its own")
        (image,), own = images, self.folds[images[0]]
        if not (fold or own):
            return
        if fold not in map(str, own):
            ours = f"fold {' or '.join(map(str, own))}" if own else "none"
            raise ValueError(f"has {path} in fold {fold or 'none'}, but it is tested in {ours}; use `bench folds`")
        if cells.get("label") and self._class(cells["label"]) != self.labels[image]:
            raise ValueError(f"labels {path} {cells['label']}, but the dataset has {self.classes[self.labels[image]]}")
        if not re.fullmatch(r"-?\d{1,18}", seed := plain_number(cells.get("seed") or "0")):
            raise ValueError(f"has the seed {seed}, which is not a whole number")
        answer = self._answer(cells)
        if answers[int(seed)].setdefault((int(fold), image), answer) != answer:
            raise ValueError(f"gives {path}, or an identical file, a second and different prediction")

    def _answer(self, cells: dict[str, str]) -> _Answer:
        written = [cells[f"p({name.casefold()})"] for name in self.scored]
        if not any(written):
            return self._class(cells.get("predicted", "")), None
        try:
            chances = np.array([float(cell.replace(",", ".")) for cell in written])
        except ValueError:
            raise ValueError(f"has the probabilities {written}, which are not all numbers") from None
        if len(chances) == 1:
            chances = np.insert(chances, 1 - self.classes.index(self.scored[0]), 1 - chances[0])
        if not ((chances >= 0).all() and abs(chances.sum() - 1) <= 0.02):
            raise ValueError(f"has {written}, which are not probabilities that sum to 1; apply a softmax to logits")
        chances = (chances / chances.sum()).round(PROBABILITY_DECIMALS)
        predicted = self._class(cells["predicted"]) if cells.get("predicted") else int(chances.argmax())
        return predicted, tuple(chances.tolist())

    def _class(self, cell: str) -> int:
        spellings = [plain_number(name).casefold() for name in self.classes]
        if (spelt := plain_number(tidy(cell)).casefold()) not in spellings:
            raise ValueError(f"has {cell!r}, which is none of the classes {', '.join(self.classes[:20])}")
        return spellings.index(spelt)


def _header(name: str) -> str:
    chance = re.fullmatch(r"p ?\((.*)\)", name, re.IGNORECASE)
    return f"p({plain_number(tidy(chance[1])).casefold()})" if chance else bare(name)


def _unquoted(cell: str) -> str:
    """Takes off the apostrophe that keeps our own CSV's text from being run as a formula."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", cell)


def _path(text: str) -> str:
    return tidy(PurePosixPath(text.replace("\\", "/")).as_posix())


def _refuse_missing(answers: dict[tuple[int, int], _Answer], division: Division) -> None:
    tested = ((fold, at) for fold, (_, test) in enumerate(division.splits) for at in test.tolist())
    if missing := [division.dataset.pictures[at].paths[0] for fold, at in tested if (fold, at) not in answers]:
        raise ValueError(f"it lacks {len(missing):,} test image(s), such as {', '.join(missing[:_NAMED])}")
    if len({chances is None for _, chances in answers.values()}) > 1:
        raise ValueError("some lines have probabilities, and some do not")


def _result(request: Request, division: Division, seed: int, version: str, answers: dict) -> Result:
    data = division.dataset.labelled
    spec = Spec(
        method=request.method,
        aug="imported",
        imported=True,
        protocol=division.protocol,
        budget="quick",
        seed=seed,
        split_seed=request.split_seed,
        trials=0,
        metric=division.own_metric or usual_metric(data.labels).name,
        own_metric=division.own_metric,
        grades=division.grades,
        space={},
        data=division.spec,
        engine_version=0,
        method_version=version,
        skip_bad=request.skip_bad,
        group_copies=not request.ignore_copies,
    )
    provenance = Provenance(
        versions={},
        commit=None,
        hardware="unknown",
        device="cpu",
        threads=1,
        precision=None,
        command=command_for(spec),
        finished=datetime.now(UTC),
    )
    folds = []
    for number, (train, tested) in enumerate(division.splits):
        test, (predicted, chances) = data.take(tested), zip(*(answers[number, at] for at in tested), strict=True)
        probabilities = None if chances[0] is None else np.array(chances)
        predictions = Predictions(test.labels, np.array(predicted), probabilities, test.n_classes, test.grades)
        folds.append(fold_of(number, test, predictions, provenance, train_images=len(train)))
    return assemble_result(spec, division.dataset.classes, folds)
