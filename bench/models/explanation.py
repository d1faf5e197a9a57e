"""An image under its activation maps: a line for each backbone, a column for each stage."""

import numpy as np
import torch
from matplotlib.figure import Figure

from bench.engine.backbones.activation_maps import STAGES
from bench.errors import BenchError
from bench.methods.pretrained import BackboneModel
from bench.models.predictor import Answer, Predictor
from bench.report.canvas import short, styled, to_png


@styled()
def explanation(predictor: Predictor, picture: np.ndarray, answer: Answer) -> bytes:
    """Returns a PNG of the regions that move the image toward its predicted class's mean, and from the others'."""
    description, model = predictor.description, predictor.model
    if not isinstance(model, BackboneModel):
        raise BenchError(f"--explain draws a backbone's activations, and {description.spec.method} has none.")
    means = predictor.known.class_means()
    direction = means[description.all_classes.index(answer.predicted)] - means.mean(axis=0)
    lines = model.stage_maps(torch.tensor(picture)[None] / 255, direction)
    figure = Figure(figsize=(2.2 * (STAGES + 1), 2.4 * len(lines) + 0.4), layout="constrained")
    doubt = f"; unsure: {answer.unsure}" if answer.unsure else ""
    figure.suptitle(f"{short(answer.predicted)}, {answer.confidence:.0%}{doubt}")
    shown = np.broadcast_to(picture, (3, *picture.shape[1:])).transpose(1, 2, 0)
    grid = figure.subplots(len(lines), STAGES + 1, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for (first, *others), backbone, maps in zip(grid, description.backbones, lines, strict=True):
        for axes in (first, *others):
            axes.set_axis_off()
        first.imshow(shown)
        first.set_title(short(backbone.partition(".")[0], 26))
        for axes, (stage, values) in zip(others, maps.items(), strict=False):
            axes.imshow(shown, extent=(0, 1, 0, 1))
            axes.imshow(values, cmap="turbo", alpha=0.5, vmin=0, vmax=1, extent=(0, 1, 0, 1), interpolation="bilinear")
            axes.set_title(short(stage, 26))
    return to_png(figure, dpi=110, crop=False)
