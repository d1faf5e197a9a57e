"""`list_errors`, which shows the images that a row gets wrong."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.api.rows import RowLike, as_row, pictures_of, source_of, with_its_dataset
from bench.errors import BenchError
from bench.files import user_path, write_atomically
from bench.report.gallery import Mistake, gallery
from bench.results.rows import Row, rows_of
from bench.results.store import Store
from bench.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_SIDE = 224


@dataclass(frozen=True, repr=False)
class Errors:
    """All of a row's mistakes, the worst first, and the page that shows the first of them."""

    summary: str
    page: Path
    mistakes: list[Mistake]

    def __repr__(self) -> str:
        return f"<Errors: {len(self.mistakes):,} image(s), shown in {self.page}>"

    def to_frame(self) -> "pd.DataFrame":
        """Returns a line for each mistake."""
        import pandas as pd

        return pd.DataFrame(self.mistakes)


def list_errors(
    row: RowLike,
    out: str | Path | None = None,
    *,
    most: int = 60,
    data: Any = None,
    label: str | None = None,
    patient: str | None = None,
) -> Errors:
    """Writes an HTML page of a row's `most` worst mistakes to `out`, or else to the workspace, and returns them all.

    The page holds the pictures, which are read from `data` as for `export`.
    """
    if most < 1:
        raise BenchError("--most takes a number of images, from 1.")
    workspace = Workspace.from_environment()
    rows = rows_of(Store(workspace).all())
    found, page = as_row(row, rows), user_path(out) if out else workspace.folder / "errors.html"
    if out:
        workspace.check_output(page, "--out")
    pictures = pictures_of(workspace, found, source_of(found, data, label, patient), _SIDE)
    # The baseline is right about one class without looking, which says nothing of an image.
    others = [one for one in with_its_dataset(found, rows) if one.id != found.id and one.spec.method != "majority"]
    others = [one for one in others if one.split == found.split]
    fooling = set.intersection(*map(_mostly_wrong, (found, *others))) if others else set()
    mistakes = {
        image: _mistake(found, places, pictures[image].paths[0], fools_every_row=image in fooling)
        for image, places in _places(found).items()
        if _wrong_share(found, places)
    }
    worst = sorted(mistakes, key=lambda at: (-mistakes[at].wrong_share, -(mistakes[at].confidence or 0), at))
    summary = (
        f"{len(worst):,} of {len(set(found.sample.images)):,} images are wrong at least once. The surest come first."
    )
    if others:
        summary += f" {len(fooling):,} fool all {len(others) + 1} rows on these folds, the majority baseline aside."
    content = gallery(
        f"Mistakes of {found.name}", summary, [(mistakes[at], pictures[at].pixels) for at in worst[:most]]
    )
    if out:
        workspace.write_output(page, content, "--out")
    else:
        write_atomically(page, content, durable=False)
    return Errors(summary, page, [mistakes[image] for image in worst])


def _places(row: Row) -> dict[str, list[int]]:
    """Returns where each image is among the predictions of all the row's seeds."""
    places = defaultdict(list)
    for at, image in enumerate(image for fold in row.folds for image in fold.images):
        places[image].append(at)
    return places


def _wrong_share(row: Row, places: list[int]) -> float:
    return float(np.mean(row.predictions.labels[places] != row.predictions.predicted[places]))


def _mostly_wrong(row: Row) -> set[str]:
    return {image for image, places in _places(row).items() if _wrong_share(row, places) > 0.5}


def _mistake(row: Row, places: list[int], path: str, *, fools_every_row: bool) -> Mistake:
    given = row.predictions.take(np.array(places))
    label = int(given.labels[0])
    predicted = int(np.bincount(given.predicted[given.predicted != label]).argmax())
    confidence = None if given.probabilities is None else float(given.probabilities[:, predicted].mean())
    classes = row.classes
    return Mistake(path, classes[label], classes[predicted], confidence, _wrong_share(row, places), fools_every_row)
