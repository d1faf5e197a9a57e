"""Which images are of one patient, case, study or lesion, as a source states it or as its shape shows."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bench.data.cards import Card
from bench.data.sources.entries import MISSING, Entry, Listing, UnclearError, bare, find_column, plain_number, tidy
from bench.errors import BenchError

_MANY = 8
"""Fewer values than this could as well be sites, views or batches."""
_FEWEST_IN_A_CLASS = 4
_LARGEST_USUAL_SET = 40
_PLACEHOLDERS = {"anon", "anonymous", "anonymized", "anonymised", "unknown", "none"}
_ID = "(?:id|uid|instanceuid|identifier|no|nr|num|number|code|key|name|index)"
_PATIENT = re.compile(f"(?:anon|anonymi[sz]ed|{_ID})?(?:patient|pat|pt|subject|subj|participant|person|mrn|pid){_ID}?")
_WITHIN_PATIENT = re.compile(f"{_ID}?(?:case|study|lesion|exam|accession|visit|series|slide|specimen|group)({_ID})?")
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d])[\w.#/-]+|[\d-]{4,}|0\d+|\d+(\.\d+){2,}")
_MEASURE = re.compile(r"[\d.]+[ -]?([a-z]{1,2}|x\d+)", re.IGNORECASE)
_NAME_PREFIX = re.compile(r"([^\W\d]\D*\d+|\d{3,})[^\W\d_]*[\W_]+[^\W_]")
Column = Sequence[str | None]
"""A value for each entry."""


@dataclass(frozen=True)
class Patients:
    """The columns of IDs that link a source's entries, and where they came from."""

    columns: Sequence[Column] = ()
    origin: str | None = None
    """In words, such as "the column case_id"."""
    are_stated: bool = False
    """Whether the user or a patient column says so. DICOM's IDs then add nothing."""
    question: UnclearError | None = None
    """What must be asked, unless DICOM's IDs settle it."""


def find_patients(listing: Listing, card: Card) -> Patients:
    """Returns the patients that the card names, or else those that the listing shows."""
    entries, headers = listing.entries, listing.other_columns
    if card.patient == "none":
        return Patients(are_stated=True)
    if card.patient == "folder":
        return Patients([_stated_folders(entries, is_table=headers is not None)], "folders", are_stated=True)
    if card.patient:
        if headers is None:
            raise BenchError(f"Without a table, --patient takes folder or none, not {card.patient!r}.")
        return _in_columns(entries, [find_column(entries[0].cells, card.patient, "--patient")], card, are_stated=True)
    if card.patient_pattern:
        return Patients([_by_pattern(entries, card.patient_pattern)], "a pattern in the paths", are_stated=True)
    found = _in_folders(entries) if headers is None else _in_table(entries, headers, card)
    return found or _in_file_names(entries) or Patients()


def patient_id(text: str | None) -> str | None:
    """Returns an ID in a standard spelling, or None for a blank or a placeholder.

    Case, leading zeros and a final `.0` are dropped, as spreadsheets change them: joining two patients leaks nothing.
    """
    name = plain_number(tidy(text or "").casefold())
    if name in MISSING or name in _PLACEHOLDERS:
        return None
    return name.lstrip("0") or "0"


def are_many_small_sets(values: Column) -> bool:
    """Tells whether the values repeat as patients do: many of them, each on a few images."""
    sizes = Counter(filter(None, values)).values()
    repeats = sum(sizes) - len(sizes)
    if len(sizes) < _MANY or repeats < max(3, len(values) / 50):
        return False
    usual_size = sum(size**2 for size in sizes) / sum(sizes)
    return usual_size <= max(_LARGEST_USUAL_SET, len(values) / 50) and usual_size <= len(values) / 5


def _in_table(entries: list[Entry], headers: Sequence[str], card: Card) -> Patients | None:
    columns = {header: [patient_id(entry.cells[header]) for entry in entries] for header in headers}
    columns = {header: values for header, values in columns.items() if any(values)}
    if patients := [header for header in columns if _PATIENT.fullmatch(bare(header))]:
        return _in_columns(entries, patients, card, are_stated=True)
    cases = [header for header in columns if _WITHIN_PATIENT.fullmatch(bare(header))]
    many = [header for header in cases if len(set(columns[header])) >= _MANY]
    if linking := [header for header in many if None in columns[header] or _repeats(columns[header])]:
        return _in_columns(entries, linking, card)
    shaped = [header for header in columns if _has_shape_of_ids([entry.cells[header] for entry in entries], entries)]
    if shaped:
        coarsest = min(shaped, key=lambda name: (not _keeps_to_label(columns[name], entries), len(set(columns[name]))))
        return _in_columns(entries, [coarsest], card)
    if folders := _patient_level(entries):
        return Patients([folders], "folders")
    for header in cases:
        if _repeats(columns[header]) and _could_be_few_cases(header, columns[header], entries):
            question = UnclearError(
                f"The column {header} has only {len(set(columns[header]))} values, so they may or may not be patients. "
                f"Give --patient {header} to keep each one's images in one fold, or --patient none.",
                {"patient": header},
                {"patient": "none"},
            )
            return Patients(question=question)
    return None


def _could_be_few_cases(header: str, values: Column, entries: list[Entry]) -> bool:
    """Tells whether a few values could be cases, and are not the labels under another name or a couple of cohorts."""
    labels = {entry.label for entry in entries}
    is_label = len(set(values)) <= len(labels) and _keeps_to_label(values, entries)
    return not is_label and (len(set(values)) > 3 or bool(re.search(f"{_ID}$", bare(header))))


def _has_shape_of_ids(cells: list[str], entries: list[Entry]) -> bool:
    """Tells whether a column of any name holds IDs: codes, or values whose images share a label, in many small sets."""
    written = [cell for cell in cells if patient_id(cell)]
    are_codes = all(_CODE.fullmatch(plain_number(cell)) and not _MEASURE.fullmatch(cell) for cell in written)
    values = [patient_id(cell) for cell in (_filled_down(cells) if are_codes and cells[0] else cells)]
    if not (are_many_small_sets(values) and _spreads_over_classes(values, entries)):
        return False
    return are_codes or _keeps_to_label(values, entries)


def _in_columns(entries: list[Entry], headers: list[str], card: Card, *, are_stated: bool = False) -> Patients:
    columns = [[entry.cells[header] for entry in entries] for header in headers]
    origin = f"the column{'s' if len(headers) > 1 else ''} {' and '.join(headers)}"
    blank = [at for at, cells in enumerate(zip(*columns, strict=True)) if all(map(_is_blank, cells))]
    question = None
    if card.blank_patients == "above":
        columns = list(map(_filled_down, columns))
    elif blank and not card.blank_patients:
        question = UnclearError(
            f"{len(blank)} row(s), such as that of {entries[blank[0]].path}, are blank in {origin}. "
            "If a blank means the same as above, as merged cells are saved, put `blank_patients: above` in a dataset "
            "card. If each is another patient, put `blank_patients: separate`. Or fill in the cells.",
            {"blank_patients": "above"},
            {"blank_patients": "separate"},
        )
    return Patients([list(map(patient_id, cells)) for cells in columns], origin, are_stated, question)


def _is_blank(cell: str) -> bool:
    return cell.casefold() in MISSING


def _filled_down(cells: list[str]) -> list[str]:
    filled = cells[:1]
    for cell in cells[1:]:
        filled.append(filled[-1] if _is_blank(cell) else cell)
    return filled


def _in_folders(entries: list[Entry]) -> Patients | None:
    folders = _outermost_folders(entries)
    if not _repeats(folders):
        return None
    if len(set(folders) - {None}) >= _MANY and _spreads_over_classes(folders, entries):
        return Patients([folders], "folders")
    example = next(entry.path for entry, folder in zip(entries, folders, strict=True) if folder)
    question = UnclearError(
        f"There are only a few folders besides the classes, as in {example}, so they may or may not be patients. "
        "Give --patient folder to keep each one's images in one fold, or --patient none if they are views or batches.",
        {"patient": "folder"},
        {"patient": "none"},
    )
    return Patients(question=question)


def _outermost_folders(entries: list[Entry]) -> Column:
    """Returns each entry's outermost folder but for its class's, below any level that only wraps each class."""
    labels = [entry.label for entry in entries]
    for folders in _levels(entries):
        if len(set(zip(folders, labels, strict=True))) > len(set(labels)):
            return folders
    return [None] * len(entries)


def _patient_level(entries: list[Entry]) -> Column | None:
    """Returns the outermost level of folders in a table's paths that is shaped like patients, if one is."""
    for folders in _levels(entries):
        if len(set(folders)) >= _MANY and _repeats(folders) and _spreads_over_classes(folders, entries):
            return folders
    return None


def _stated_folders(entries: list[Entry], *, is_table: bool) -> Column:
    folders = _outermost_folders(entries)
    if is_table:
        folders = _patient_level(entries) or ["/".join(entry.folders) for entry in entries]
    if not any(folders):
        raise BenchError("--patient folder needs a folder for each patient, but there are none besides the classes.")
    return folders


def _levels(entries: list[Entry]) -> list[Column]:
    levels = itertools.zip_longest(*(entry.folders for entry in entries))
    return [list(map(patient_id, level)) for level in levels]


def _by_pattern(entries: list[Entry], pattern: re.Pattern[str]) -> Column:
    found = []
    for entry in entries:
        if not (match := pattern.search(entry.path)):
            raise BenchError(f"The card's patient_pattern finds nothing in {entry.path}. Mend it, or use `include`.")
        found.append(patient_id(next(filter(None, match.groups()), match[0])))
    return found


def _in_file_names(entries: list[Entry]) -> Patients | None:
    """Finds patients in names such as `P017_left.png` and `0736_2.png`, by the code that they start with."""
    names = (re.sub(r"\.[^\W\d]\w*$", "", PurePosixPath(entry.path).name) for entry in entries)
    prefixes = [patient_id(match[1]) if (match := _NAME_PREFIX.match(name)) else None for name in names]
    if are_many_small_sets(prefixes) and _spreads_over_classes(prefixes, entries):
        return Patients([prefixes], "the start of the file names")
    return None


def _repeats(values: Column) -> bool:
    known = list(filter(None, values))
    return len(set(known)) < len(known)


def _spreads_over_classes(values: Column, entries: list[Entry]) -> bool:
    """Tells whether most images are of classes that have several of the values. An image without one counts as one."""
    units = {(entry.label, value or entry.path) for value, entry in zip(values, entries, strict=True)}
    in_class = Counter(label for label, _ in units)
    return 4 * sum(in_class[entry.label] >= _FEWEST_IN_A_CLASS for entry in entries) >= 3 * len(entries)


def _keeps_to_label(values: Column, entries: list[Entry]) -> bool:
    """Tells whether two images of one value differ in label far more rarely than any two images do."""

    def pairs(items: Sequence[object]) -> int:
        return sum(count * (count - 1) for count in Counter(items).values())

    known = [(value, entry.label) for value, entry in zip(values, entries, strict=True) if value]
    sharing, labels = pairs([value for value, _ in known]), [label for _, label in known]
    expected_to_differ = sharing * (1 - pairs(labels) / max(1, len(known) * (len(known) - 1)))
    return expected_to_differ >= _MANY and sharing - pairs(known) <= expected_to_differ / 4
