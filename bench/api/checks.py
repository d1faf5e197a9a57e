"""`check`, which inspects a dataset before any training."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench.data.dataset import Dataset, assemble
from bench.data.protocols import protocol_named
from bench.data.scan import Scan, scan
from bench.data.shortcuts import Shortcut
from bench.data.sources.entries import UnclearError
from bench.data.sources.lookup import chosen_source
from bench.data.sources.starter_card import starter_card
from bench.errors import BenchError
from bench.files import user_path, write_atomically
from bench.report.contact_sheet import contact_sheet
from bench.results.data_phrases import grouping_text
from bench.workspace import Workspace

_SIDE = 112
_COPIES_SHOWN = 20


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check` found: images per class, sizes, problems, copies and shortcuts, and the contact sheet's path."""

    classes: dict[str, int]
    sizes: dict[str, int]
    """Images by `width×height`, commonest first."""
    problems: list[str]
    duplicates: list[list[str]]
    near_copies: list[list[str]]
    shortcuts: list[Shortcut]
    notes: list[str]
    contact_sheet: str | None
    grouping: str | None
    """What stays together, in words. None if too little is usable to say."""

    def __repr__(self) -> str:
        found = f"{len(self.problems)} problem(s), {sum(shortcut.predicts for shortcut in self.shortcuts)} shortcut(s)"
        return f"<CheckReport of {len(self.classes)} classes: {self.grouping}; {found}>"


def check(
    data: str | Path | None = None,
    *,
    label: str | None = None,
    patient: str | None = None,
    protocol: str = "cv10",
    out: str | Path | None = None,
) -> CheckReport:
    """Inspects a dataset for unusable files, copies and shortcuts, and returns what it found.

    `data`, `label` and `patient` are as for `run`. `protocol` sets how large a class must be. A contact sheet is
    written to `out`, or else to the workspace. If the dataset can be read in several ways, it raises a BenchError whose
    `card` is a dataset card to start from.
    """
    workspace, chosen = Workspace.from_environment(), protocol_named(protocol)
    sheet = user_path(out) if out else workspace.folder / "contact-sheet.png"
    if out:
        workspace.check_output(sheet, "--out")
    source = chosen_source(data, label, patient)
    try:
        found = scan(source, _SIDE, workspace.cache)
    except UnclearError as question:
        question.card = starter_card(source, question)
        raise
    pictures = found.pictures
    copies = [[pictures[at] for at in members] for members in found.copies]
    classes = dict(sorted(Counter(picture.label for picture in pictures).items()))
    lines = {f"{name} ({count})": [one for one in pictures if one.label == name] for name, count in classes.items()}
    lines |= {f"copies {number}": members for number, members in enumerate(copies[:_COPIES_SHOWN], 1)}
    if pictures and out:
        workspace.write_output(sheet, contact_sheet(lines), "--out")
    elif pictures:
        write_atomically(sheet, contact_sheet(lines), durable=False)
    try:
        dataset = assemble(found, min_groups=chosen.min_groups, keep_split=chosen.keeps_given_split, skip_bad=True)
        problems, notes = list(dataset.problems), list(dataset.notes)
    except BenchError as error:
        problems, notes = [*found.problems, str(error).partition("\n")[0]], found.notes
    probed = _usable_part(found)
    return CheckReport(
        classes=classes,
        sizes=dict(Counter("{}×{}".format(*picture.inspection.size) for picture in pictures).most_common()),
        problems=problems,
        duplicates=[list(picture.paths) for picture in pictures if len(picture.paths) > 1],
        near_copies=[[picture.paths[0] for picture in members] for members in copies],
        shortcuts=probed.shortcuts if probed else [],
        notes=notes,
        contact_sheet=str(sheet) if pictures else None,
        grouping=grouping_text(len(probed.pictures), probed.grouping) if probed else None,
    )


def _usable_part(found: Scan) -> Dataset | None:
    try:
        return assemble(found, min_groups=4, skip_bad=True)
    except BenchError:  # too little to learn from, which the problems already say
        return None
