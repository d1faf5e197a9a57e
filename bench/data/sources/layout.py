"""Labels and splits, read from where files lie and what they are called."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from bench.data.sources.entries import Entry, Listing, tidy
from bench.errors import BenchError

_SYSTEM_FILES = {"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "icon\r"}
_DOCUMENT = re.compile(
    r"(readme|licen[cs]e)$"
    r"|.*\.(txt|md|rtf|pdf|docx?|xlsx?|ods|csv|tsv|json|xml|ya?ml|html?|log|ini|db|py|ipynb|sh|lnk|url)$",
    re.IGNORECASE,
)
_SPLITS = {"train": "train|training|trn", "val": "val|valid|validation|validate|dev|eval", "test": "test|testing|tst"}
_FILLER = "(?:seg|data|sets?|split|images?|imgs?|files|samples)*"
_NAMED = re.compile(r"(.+?)\.\d+(?: ?\(\d+\)| ?-? ?copy(?: \d+)?)?(?:\.[a-z]+)?", re.IGNORECASE)


def split_named(name: str) -> str | None:
    """Returns `train`, `val` or `test` for a name such as `Training Set`, `02_valid` or `seg_test`, or else None."""
    letters = re.sub(r"[\W\d_]", "", name.casefold())
    for split, spellings in _SPLITS.items():
        if re.fullmatch(f"{_FILLER}(?:{spellings}){_FILLER}", letters):
            return split
    return None


def is_system_file(name: str) -> bool:
    """Tells whether a file or folder is hidden, or is one that operating systems and tools leave behind."""
    return name.startswith((".", "~$")) or name.casefold() in _SYSTEM_FILES


def label_in_name(file_name: str) -> str | None:
    """Returns the label in a file name such as `Label.12.jpg`, or None if the name has another form."""
    return tidy(named[1]) if (named := _NAMED.fullmatch(file_name)) else None


def list_tree(files: Mapping[str, Callable[[], bytes]], *, need_labels: bool = True) -> Listing:
    """Returns the entries for the files of a folder or an archive, given by their relative paths.

    Without `need_labels`, an ambiguous layout gives entries without labels, rather than an error.
    """
    paths = sorted(p for p in files if not any(map(is_system_file, PurePosixPath(p).parts)))
    documents = [p for p in paths if _DOCUMENT.match(PurePosixPath(p).name)]
    folders = {p: list(PurePosixPath(p).parts[:-1]) for p in sorted(set(paths) - set(documents))}
    by_name = {path: label for path in folders if (label := label_in_name(PurePosixPath(path).name))}
    try:
        splits = _strip_outer_folders(folders)
        in_class_folders = any(folders.values())
        if in_class_folders and len(by_name) == len(folders):
            _refuse_two_readings({(name, parts[0]) for path, name in by_name.items() if (parts := folders[path])})
    except BenchError:
        if need_labels:
            raise
        return Listing([Entry(path, files[path], None) for path in folders])
    entries = []
    for path, parts in folders.items():
        label = next(iter(parts), None) if in_class_folders else by_name.get(path)
        split = splits.get(path) or next(filter(None, map(split_named, parts[1:])), None)
        entries.append(Entry(path, files[path], label and tidy(label), split))
    notes = [f"Passed over {len(documents)} document(s), such as {documents[0]}."] if documents else []
    if deeper := [path for path, parts in folders.items() if not all(map(split_named, parts[1:]))]:
        notes.append(f"Folders within a class, as in {deeper[0]}, are not read as patients. A manifest can name those.")
    return Listing(entries, notes)


def _refuse_two_readings(names_in_folders: set[tuple[str, str]]) -> None:
    spread = sorted(name for name, folders in Counter(name for name, _ in names_in_folders).items() if folders > 1)
    if len(spread) > 1:
        raise BenchError(
            f"The classes could be the folders, or the names {spread[0]}.n and {spread[1]}.n, which recur across them. "
            "Keep only one of the two, or give a CSV manifest."
        )


def _strip_outer_folders(folders: dict[str, list[str]]) -> dict[str, str | None]:
    """Removes the wrapping and split folders above the classes, in place, and returns each path's split."""
    splits: dict[str, str | None] = {}
    while nested := {path: parts for path, parts in folders.items() if parts}:
        tops = {parts[0] for parts in nested.values()}
        if all(map(split_named, tops)):
            splits |= {path: split_named(parts[0]) for path, parts in nested.items()}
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
