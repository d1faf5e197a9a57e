"""Temperatures and limits, from fits of the chosen parameters that never saw the images that they score."""

from collections.abc import Iterable

import numpy as np

from bench.data.images import Labelled
from bench.methods.base import Model
from bench.models.description import Calibration
from bench.models.known import Known, looks_of
from bench.models.predictor import look_and_score
from bench.models.temperature import fit_temperature

FAMILIAR_SHARE = 0.98
"""Of the held-out images, by each look."""


def remembered(model: Model, data: Labelled, *, embeds: bool) -> Known:
    return Known(data.images.keys, data.labels, looks_of(data.images, model.embed(data.images) if embeds else None))


def calibrate(fits: Iterable[tuple[Model, Labelled, Labelled]], *, embeds: bool) -> Calibration:
    """Each fit is a model, its training part, and the part held out from it."""
    labels, logits, nearness, distances = [], [], [], []
    for model, train, held_out in fits:
        known = remembered(model, train, embeds=embeds)
        looks, scored = look_and_score(model, held_out.images, embeds=embeds)
        labels.append(held_out.labels)
        logits.append(scored)
        distances.append(known.distances(looks))
        if embeds:
            nearness.append(known.nearness(looks["embedding"], train.n_classes))
    truth = np.concatenate(labels)
    return Calibration(
        images=len(truth),
        temperature=fit_temperature(np.concatenate(logits), truth),
        distance_temperature=fit_temperature(np.concatenate(nearness), truth) if embeds else None,
        limits={
            look: np.quantile(np.concatenate([part[look] for part in distances]), FAMILIAR_SHARE, method="higher")
            for look in distances[0]
        },
    )
