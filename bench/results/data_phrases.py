"""What was grouped in a run's dataset, and what gives its labels away, in words. Every figure is shown with these."""

from bench.data.groups import Grouping
from bench.results.number_phrases import counted
from bench.results.schema import About, DataSpec


def grouping_text(images: int, grouping: Grouping | About) -> str:
    """Returns a phrase such as "243 images of 71 patients (from folders); no copies found"."""
    patients = ", no patients known"
    if grouping.patients:
        patients = f" of {grouping.patients:,} patients (from {grouping.patients_from})"
    if grouping.copy_sets is None:
        copies = "copies not sought"
    elif grouping.copy_sets:
        copies = f"{counted(grouping.copy_sets, 'set')} of copies kept together, leaving {grouping.groups:,} groups"
    else:
        copies = "no copies found"
    return f"{images:,} images{patients}; {copies}"


def data_sentences(data: DataSpec) -> list[str]:
    """Returns a sentence on the grouping, and one on the shortcuts if there are any."""
    if data.about is None:
        grouped = "no patients known" if data.is_ungrouped else "grouped by stated patients or by re-saved copies"
        return [f"{data.images:,} images, {grouped}; cropped, mirrored and rotated copies were not sought."]
    both = f" (over both {data.name} and {data.about.test_name})" if data.about.test_name else ""
    sentences = [f"{grouping_text(data.images, data.about)}{both}."]
    if shortcuts := sorted(data.about.shortcuts.items(), key=lambda shortcut: -shortcut[1]):
        scores = ", ".join(f"{score:.0%} from {clue} alone" for clue, score in shortcuts)
        sentences.append(f"Shortcut: balanced accuracy is {scores}, where chance is {data.about.chance:.0%}.")
    return sentences
