"""Turning scanned files into a dataset that a protocol can split."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.data.cards import shipped_cards
from bench.data.groups import Grouping, first_members
from bench.data.images import Images, Labelled
from bench.data.scan import Picture, Scan
from bench.data.shortcuts import Shortcut, find_shortcuts
from bench.data.sources.entries import tidy
from bench.errors import BenchError
from bench.hashing import digest, digest_bytes

_PROBLEMS_SHOWN = 50


@dataclass(frozen=True)
class Dataset:
    """The usable images of a source, with their labels, groups and paths."""

    name: str
    key: str
    """What stands for its name in the ids of runs: a shipped dataset's name, or one made from its digest."""
    digest: str
    """Of the images' ids and labels."""
    scan: Scan
    classes: tuple[str, ...]
    labelled: Labelled
    pictures: tuple[Picture, ...]
    grouping: Grouping
    held_out: np.ndarray
    """Which images the source itself set aside for testing."""
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    """What was left out, and why."""

    @cached_property
    def shortcuts(self) -> list[Shortcut]:
        """How well each clue that should be irrelevant predicts the label."""
        return find_shortcuts([picture.inspection.clues for picture in self.pictures], self.labelled, self.scan.cache)


def assemble(
    scan: Scan, *, min_groups: int, keep_split: bool = False, group_copies: bool = True, skip_bad: bool = False
) -> Dataset:
    """Returns the dataset of a scan's usable images.

    It raises one error that lists all that is wrong, unless `skip_bad` leaves those images out.
    """
    pictures, notes, problems = scan.pictures, list(scan.notes), list(scan.problems)
    _refuse_twin_spellings({picture.label for picture in pictures})
    copies = scan.copies if group_copies else []
    if disputed := [members for members in copies if len({pictures[at].label for at in members}) > 1]:
        example = " and ".join({pictures[at].label: pictures[at].paths[0] for at in disputed[0]}.values())
        notes.append(f"{len(disputed)} set(s) of copies carry different labels, such as {example}.")
    groups = number_groups(pictures, copies)
    splits = {split for picture in pictures for split in picture.splits if split}
    tested = "test" if "test" in splits else "val"
    held_out = np.array([tested in picture.splits for picture in pictures], dtype=bool)
    keep = np.ones(len(pictures), dtype=bool)
    if keep_split:
        if "train" not in splits or not held_out.any():
            raise BenchError("--protocol given needs train/ and test/ folders, or a table's split column.")
        problems += _drop_leaks(pictures, groups, held_out, keep)
    elif splits:
        notes.append(f"Pooled the splits ({', '.join(sorted(splits))}); --protocol given keeps them.")
    trainable = keep & ~held_out if keep_split else keep
    small = _drop_small_classes(pictures, groups, trainable, keep, min_groups)
    problems += small

    listed = "".join(f"\n  {problem}" for problem in _first_problems(problems, last=len(small)))
    if small:
        listed += _why_groups_are_few(scan, copies)
    kept = [picture for picture, wanted in zip(pictures, keep, strict=True) if wanted]
    classes = sorted({picture.label for picture in kept})
    if len(classes) < 2:
        raise BenchError(f"{scan.source} has {len(classes)} usable class(es), and needs at least two.{listed}")
    if problems and not skip_bad:
        listed += "".join(f"\n{note}" for note in notes if keep_split and "patient" in note)
        advice = "Mend them, or add --skip-bad to go on without these images."
        raise BenchError(f"{scan.source} has {len(problems)} problem(s):{listed}\n{advice}")
    identity = digest([(picture.id, picture.label) for picture in kept])
    card = next((card for card in shipped_cards() if identity == card.digest or scan.source.data == card.source), None)
    key = card.name if card else f"dataset-{identity[:8]}"
    labelled = _labelled(kept, classes, groups[keep])
    return Dataset(
        name=card.name if card else name_of(scan) or key,
        key=key,
        digest=identity,
        scan=scan,
        classes=tuple(classes),
        labelled=labelled,
        pictures=tuple(kept),
        grouping=_grouping(scan, keep, labelled, group_copies=group_copies),
        held_out=held_out[keep],
        notes=tuple(notes),
        problems=tuple(problems),
    )


def name_of(scan: Scan) -> str:
    """Returns the name on the source's card, or that of its folder or file, as one word."""
    return re.sub(r"[^\w-]+", "-", tidy(scan.card.name)).strip("-")[:60]


def number_groups(pictures: Sequence[Picture], copies: Iterable[list[int]]) -> np.ndarray:
    """Returns each picture's group number. Pictures of one file, patient or set of copies share a group.

    Groups are numbered in the order of the pictures, so that patients' names leave no trace.
    """
    links = [{picture.file_id, *picture.patients} for picture in pictures]
    return np.unique(_by_links(links, copies), return_inverse=True)[1]


def _by_links(links: Sequence[Iterable[str]], joined: Iterable[list[int]]) -> np.ndarray:
    """Returns the first member of each item's group, where items that share a link are joined as well."""
    sharing: dict[str, list[int]] = {}
    for index, names in enumerate(links):
        for name in names:
            sharing.setdefault(name, []).append(index)
    return first_members(len(links), [*sharing.values(), *joined])


def _grouping(scan: Scan, keep: np.ndarray, labelled: Labelled, *, group_copies: bool) -> Grouping:
    patients = [picture.patients for picture, is_kept in zip(scan.pictures, keep, strict=True) if is_kept]
    return Grouping(
        groups=len(set(labelled.groups)),
        patients=len(set(_by_links(patients, []))) if any(patients) else None,
        patients_from=scan.patients_from if any(patients) else None,
        copy_sets=sum(int(keep[members].sum() > 1) for members in scan.copies) if group_copies else None,
    )


def _why_groups_are_few(scan: Scan, copies: list[list[int]]) -> str:
    """Returns a line for each thing that joined images, with the option that changes it."""
    lines = ""
    if scan.patients_from:
        lines += f"\nPatients were read from {scan.patients_from}. If that is wrong, give --patient."
    if copies:
        lines += f"\n{len(copies)} set(s) of copies count once each; see `bench check` and --ignore-copies."
    return lines


def _first_problems(problems: list[str], last: int) -> list[str]:
    """Returns as many problems as can be read at once, and the `last` ones in any case."""
    hidden = len(problems) - last - _PROBLEMS_SHOWN
    if hidden <= 1:
        return problems
    more = f"and {hidden:,} more, which `bench check` lists"
    return [*problems[:_PROBLEMS_SHOWN], more, *problems[_PROBLEMS_SHOWN + hidden :]]


def _refuse_twin_spellings(labels: set[str]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (twin := seen.setdefault(label.casefold(), label)) != label:
            raise BenchError(f"The classes {twin!r} and {label!r} differ only in case. Spell them alike, or apart.")


def _drop_leaks(pictures: list[Picture], groups: np.ndarray, held_out: np.ndarray, keep: np.ndarray) -> list[str]:
    """Clears `keep` for images that leak into the given test split or are in no split, and returns the problems."""
    problems = []
    for index, (picture, leaks) in enumerate(zip(pictures, np.isin(groups, groups[held_out]), strict=True)):
        if held_out[index]:
            if len(picture.splits) > 1:
                problems.append(f"{', '.join(picture.paths)}: one file in two splits; it can only be tested")
        elif leaks or picture.splits == {None}:
            keep[index] = False
            reason = "its patient or a near-copy is in the test split" if leaks else "is in no split"
            problems.append(f"{picture.paths[0]}: {reason}")
    return problems


def _drop_small_classes(
    pictures: list[Picture], groups: np.ndarray, counted: np.ndarray, keep: np.ndarray, least: int
) -> list[str]:
    """Clears `keep` for classes with fewer than `least` groups among the `counted` images, and returns the problems."""
    labels = np.array([picture.label for picture in pictures], dtype=object)
    sizes = Counter(label for label, _ in set(zip(labels[counted], groups[counted], strict=True)))
    small = sorted(label for label in set(labels) if sizes[label] < least)
    keep[np.isin(labels, small)] = False
    return [
        f"class {label!r}: {sizes[label]} independent image(s) or patient(s), but the protocol needs {least}"
        for label in small
    ]


def _labelled(pictures: list[Picture], classes: list[str], groups: np.ndarray) -> Labelled:
    pixels = tuple(picture.pixels for picture in pictures)
    keys = tuple(digest_bytes(one.tobytes()) for one in pixels)
    images = Images(tuple(picture.id for picture in pictures), keys, pixels, channels=max(map(len, pixels)))
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    renumbered = np.argsort(np.argsort(first))[inverse]  # as if the images left out had never been there
    return Labelled(images, np.array([classes.index(p.label) for p in pictures]), renumbered, len(classes))
