"""Temperature scaling (Guo et al. 2017): it mends confidence, and changes no prediction."""

import numpy as np

from bench.results.metrics import PROBABILITY_DECIMALS


def logits_of(scores: np.ndarray, *, probabilities: bool) -> np.ndarray:
    """Returns a model's scores as logits: their logarithms if they are probabilities, and otherwise unchanged."""
    return np.log(scores + 10.0**-PROBABILITY_DECIMALS) if probabilities else scores


def softened(logits: np.ndarray, temperature: float) -> np.ndarray:
    """Returns the probabilities that are the softmax of the logits at this temperature."""
    odds = np.exp((logits - logits.max(axis=1, keepdims=True)) / temperature)
    return odds / odds.sum(axis=1, keepdims=True)


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """Returns the temperature that minimises the cross-entropy of these held-out logits."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    # As in Platt scaling, n right answers out of n support a confidence of (n + 1) / (n + 2), not certainty.
    others, doubt = logits.shape[1] - 1, 1 / (len(labels) + 2)
    targets = np.where(np.arange(others + 1) == labels[:, None], 1 - doubt, doubt / others)
    spread = float(logits.std(axis=1).mean()) or 1.0

    def loss(exponent: float) -> float:
        return -float((targets * log_softmax(logits / (spread * np.exp(exponent)), axis=1)).sum())

    return spread * float(np.exp(minimize_scalar(loss, bounds=(-10, 10), method="bounded").x))
