"""A model's card."""

import numpy as np

from bench.models import MIN_CONFIDENCE
from bench.models.description import Description
from bench.models.reference_set import ReferenceSet
from bench.report.markdown import code, escape, table
from bench.report.phrases import caveat, credit, data_note
from bench.results.metrics import METRICS
from bench.results.number_phrases import percent, score_text

NOT_FOR_DIAGNOSIS = "For research, not diagnosis."


def card(description: Description, known: ReferenceSet) -> str:
    """Returns a model's README in Markdown: its data, cross-validated figures, calibration, recipe and use."""
    spec, calibration = description.spec, description.calibration
    low, high = description.interval
    counts = np.bincount(known.labels, minlength=len(description.all_classes))
    classes = [
        [escape(name), count, "enrolled" if name in description.enrolled else "trained"]
        for name, count in zip(description.all_classes, counts, strict=True)
    ]
    accuracy = percent(description.metrics["accuracy"])
    figures = [["accuracy", f"{accuracy}% (95% interval {percent(low)}–{percent(high)})"]]
    for name in dict.fromkeys(["balanced_accuracy", "macro_f1", "macro_auc", spec.metric]):
        if name != "accuracy":
            figures.append([METRICS[name].title, score_text(description.metrics.get(name), METRICS[name], "%")])
    blocks = [
        f"# {escape(spec.name)} on {escape(spec.data.name)}",
        f"**{NOT_FOR_DIAGNOSIS}** This is not a medical device. It names one of the classes below for any image, "
        "and has been tested on no images but those of its own dataset.",
        escape(decision_note(description)),
        "## Data",
        data_note(spec.data),
        f"Their digest is `{spec.data.digest}`. {credit(spec.data)}",
        table(["class", "images", "how"], classes, left=(0, 2)),
        "The folder holds no image or file name. It does hold features of each image, so share it as you would them.",
        "## Cross-validated figures",
        f"This model saw every image, so it has no test of its own. These are its method's, under `{spec.protocol}` "
        f"at the `{spec.budget}` budget, tuned inside each fold (run `{spec.id}`):",
        table(["", "figure"], figures),
        caveat(spec),
        code(description.provenance.command),
        "## Confidence",
        f"Probabilities are calibrated on {calibration.images:,} held-out predictions. An answer is “unsure” below a "
        f"confidence of {MIN_CONFIDENCE:.0%}, or when the image is unlike the training images. An image of a class "
        "that is not listed may still get a confident answer.",
        "## Recipe",
        ", ".join(escape(f"{name} {value}") for name, value in sorted(description.params.items())) or "No parameters.",
        ", ".join(escape(f"{name} {version}") for name, version in description.provenance.versions.items()),
        "## Use",
        code("bench predict THIS_FOLDER IMAGE...\nmlflow models serve --env-manager local -m THIS_FOLDER"),
    ]
    return "\n\n".join(block.strip("\n").rstrip() for block in blocks if block) + "\n"


def decision_note(description: Description) -> str:
    """Returns what is known of a model's enrolled classes, or an empty string if it has none."""
    if not description.enrolled:
        return ""
    if not (measured := description.enrolment):
        return (
            "This model's classes were enrolled by an older version, which decides by distance to each class's mean "
            "embedding and misses most images of a new class. Fit it and enrol them again."
        )
    found = " and ".join(f"{share} images of {name}" for name, share in measured.found.items())
    return (
        f"With each left out in turn, the model finds {found}. It now gets {measured.lost} images of the trained "
        "classes wrong that it had right. Its cross-validated figures are those from before enrolment."
    )
