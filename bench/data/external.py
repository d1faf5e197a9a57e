"""Two datasets as one: the first to train on, and the second to test on."""

from dataclasses import replace

from bench.data.scan import Picture, Scan
from bench.errors import BenchError


def with_test_set(training: Scan, test: Scan) -> Scan:
    """Returns the scan of both, with each image in the split of its dataset, whatever split it had."""
    if strangers := sorted({one.label for one in test.pictures} - {one.label for one in training.pictures}):
        raise BenchError(
            f"{test.source} has the class {strangers[0]!r}, which {training.source} lacks. Spell the classes alike, or "
            "list it under `missing` in a dataset card."
        )
    are_apart = training.card.site != test.card.site
    pictures = {one.id: _placed(one, "train", "") for one in training.pictures}
    shared = _patients(training) & _patients(test)
    notes = [*training.notes, *test.notes]
    if shared and not are_apart:
        notes.append(
            f"{len(shared)} patient ID(s) are in both datasets, and are taken for the same patients. If the sites only "
            "number their patients alike, give one of them a `site` in a dataset card."
        )
    for one in test.pictures:
        placed = _placed(one, "test", "test site " if are_apart else "")
        if twin := pictures.get(one.id):
            placed = replace(placed, entries=placed.entries + twin.entries, patients=placed.patients | twin.patients)
        pictures[one.id] = placed
    origins = dict.fromkeys(filter(None, (training.patients_from, test.patients_from)))
    return replace(
        training,
        pictures=[pictures[image] for image in sorted(pictures)],
        patients_from=" and ".join(origins) or None,
        problems=training.problems + test.problems,
        notes=notes,
    )


def _patients(found: Scan) -> set[str]:
    return {name for picture in found.pictures for name in picture.patients}


def _placed(picture: Picture, split: str, prefix: str) -> Picture:
    entries = tuple(replace(entry, split=split) for entry in picture.entries)
    return replace(picture, entries=entries, patients=frozenset(prefix + name for name in picture.patients))
