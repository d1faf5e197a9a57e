"""Labels and splits, read from where files lie and what they are called."""

import re
from collections import Counter
from pathlib import PurePosixPath

from bench.data.sources.entries import Entry, Files, Listing, UnclearError, tidy
from bench.data.sources.patients import are_many_small_sets
from bench.errors import BenchError

_SPLITS = {"train": "train|training|trn", "val": "val|valid|validation|validate|dev|eval", "test": "test|testing|tst"}
_FILLER = "(?:seg|data|sets?|split|images?|imgs?|files|samples)*"
_NAMED = re.compile(r"(.+?)\.\d+(?: ?\(\d+\)| ?-? ?copy(?: \d+)?)?(?:\.[a-z]+)?", re.IGNORECASE)
Folders = dict[str, list[str]]
"""The folders that each path lies in, outermost first."""


def split_named(name: str) -> str | None:
    """Returns `train`, `val` or `test` for a name such as `Training Set`, `02_valid` or `seg_test`, or else None."""
    letters = re.sub(r"[\W\d_]", "", name.casefold())
    for split, spellings in _SPLITS.items():
        if re.fullmatch(f"{_FILLER}(?:{spellings}){_FILLER}", letters):
            return split
    return None


def label_in_name(file_name: str) -> str | None:
    """Returns the label in a file name such as `Label.12.jpg`, or None if the name has another form."""
    return tidy(named[1]) if (named := _NAMED.fullmatch(file_name)) else None


def list_tree(files: Files, level: int | None = None) -> Listing:
    """Returns the entries for the pictures of a folder or an archive. Raises BenchError if its layout is unclear.

    `level` says which folders are the classes: 1 for the outermost, below any that wrap or split the dataset.
    """
    folders = {path: list(PurePosixPath(path).parts[:-1]) for path in files}
    by_name = {path: label for path in folders if (label := label_in_name(PurePosixPath(path).name))}
    splits = _strip_outer_folders(folders)
    _strip_inner_splits(folders, splits)
    if not any(folders.values()):
        return Listing([Entry(path, files[path], by_name.get(path), splits.get(path)) for path in folders])
    if level is None:
        if len(by_name) == len(folders):
            _refuse_names_across_folders(
                {(name, parts[0]) for path, name in by_name.items() if (parts := folders[path])}
            )
        _refuse_recurring_folders(folders)
    entries, at = [], (level or 1) - 1
    for path, parts in folders.items():
        label = tidy(parts.pop(at)) if at < len(parts) else None
        entries.append(Entry(path, files[path], label, splits.get(path), folders=tuple(parts)))
    return Listing(entries)


def without_unlabelled_splits(listing: Listing) -> Listing:
    """Passes over a test split whose images are loose, or all in one folder that is no class, as competitions give."""
    entries, notes = listing.entries, list(listing.notes)
    trained = {str(entry.label).casefold() for entry in entries if entry.split == "train" and entry.label}
    for split in ("val", "test"):
        members = [entry for entry in entries if entry.split == split]
        labels = {str(entry.label).casefold() for entry in members}
        if len(trained) > 1 and members and not labels & trained:
            if len(labels) > 1:
                raise BenchError(
                    f"No class of the {split} split, as in {members[0].path}, is among the training classes. "
                    "Name the classes alike in every split, or give --data the training folder alone."
                )
            notes.append(
                f"Passed over {len(members)} {split} image(s) that are in no class, such as {members[0].path}."
            )
            entries = [entry for entry in entries if entry.split != split]
    return Listing(entries, notes)


def _refuse_names_across_folders(names_in_folders: set[tuple[str, str]]) -> None:
    spread = sorted(name for name, folders in Counter(name for name, _ in names_in_folders).items() if folders > 1)
    if len(spread) > 1:
        raise UnclearError(
            f"The classes could be the folders, or the names {spread[0]}.n and {spread[1]}.n, which recur across them. "
            "Give --label 1 for the folders. For the names, put the files in one folder, or list them in a table.",
            {"label": "1"},
        )


def _recurring(folders: Folders) -> list[str]:
    """Returns the second-level names that recur under several top folders, if they are several and hold most images."""
    pairs = [(parts[0], parts[1].casefold()) for parts in folders.values() if len(parts) > 1]
    names = {name for name, tops in Counter(name for _, name in set(pairs)).items() if tops > 1}
    return sorted(names) if len(names) > 1 and 2 * sum(name in names for _, name in pairs) > len(folders) else []


def _refuse_recurring_folders(folders: Folders) -> None:
    """Asks which level holds the classes, if the inner names recur and are not patients numbered within each class."""
    if not (inner := _recurring(folders)):
        return
    seconds = [parts[1] for parts in folders.values() if len(parts) > 1]
    if are_many_small_sets(seconds) and all(re.search(r"\d", name) for name in inner):
        return
    outer = sorted({parts[0] for parts in folders.values() if parts})
    raise UnclearError(
        f"The folders {_some(inner)} recur within {_some(outer)}, so the classes could be either. "
        "If they are the inner ones, give --label 2, and if the outer ones, --label 1. "
        "Add --patient folder if the others are patients, or --patient none if they are splits, views or batches.",
        {"label": "2", "patient": "folder"},
        {"label": "2", "patient": "none"},
        {"label": "1", "patient": "folder"},
        {"label": "1", "patient": "none"},
    )


def _some(names: list[str]) -> str:
    return ", ".join(f"{name}/" for name in names[:3]) + (" and others" if len(names) > 3 else "")


def _strip_outer_folders(folders: Folders) -> dict[str, str | None]:
    """Removes the wrapping and split folders above the classes, in place, and returns each path's split."""
    splits: dict[str, str | None] = {}
    while nested := {path: parts for path, parts in folders.items() if parts}:
        tops = {parts[0] for parts in nested.values()}
        if named := _splits_of(tops, nested):
            splits |= {path: named[parts[0]] for path, parts in nested.items()}
        elif len(tops) > 1 or len(nested) < len(folders):
            if split_folders := sorted({p[0] for p in nested.values() if len(p) > 1 and split_named(p[0])}):
                others = ", ".join(sorted(top for top in tops if not split_named(top)))
                raise BenchError(
                    f"{split_folders[0]}/ looks like a split, but beside it lies {others}. "
                    "Name split folders train, val and test, and move the others away."
                )
            break
        for parts in nested.values():
            del parts[0]
    return splits


def _splits_of(tops: set[str], folders: Folders) -> dict[str, str | None]:
    """Returns the split that each top folder is, or nothing if they are not splits.

    Where the same classes recur beneath them, a split's word anywhere in the name is enough, and so is one of two.
    """
    named = {top: split_named(top) for top in tops}
    if all(named.values()):
        return named
    named = {top: _split_within(top) for top in tops}
    if len(tops) == 2 and len(known := set(named.values()) - {None}) == 1 and None in named.values():
        named = {top: split or ("test" if known == {"train"} else "train") for top, split in named.items()}
    if not all(named.values()) or len(set(named.values())) < 2:
        return {}
    has_train_and_test = {"train", "test"} <= set(map(_split_within, tops))
    return named if has_train_and_test or _recurring(folders) else {}


def _split_within(name: str) -> str | None:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    starts = (split for split in ("train", "test") if name.casefold().startswith(split))
    return next(filter(None, map(split_named, words)), None) or next(starts, None)


def _strip_inner_splits(folders: Folders, splits: dict[str, str | None]) -> None:
    """Removes the split folders within classes, in place, and adds them to `splits`."""
    named = {name: split_named(name) for name in {name for parts in folders.values() for name in parts[1:]}}
    for path, parts in folders.items():
        splits[path] = splits.get(path) or next(filter(None, map(named.get, parts[1:])), None)
        parts[1:] = [name for name in parts[1:] if not named[name]]
