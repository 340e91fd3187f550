"""Invented greenhouse mornings, in °C. There are always enough for the observations to vary."""

import numpy as np


def least_squares(rng, size):
    outside = rng.uniform(-5, 15, max(size, 3))
    observed = 8 + 0.8 * outside + rng.normal(0, 2, len(outside))
    return {
        "observed": observed,
        "predicted": np.polyval(np.polyfit(outside, observed, 1), outside),
    }


def biased(rng, size):
    observed = rng.uniform(-2, 24, max(size, 2))
    return {"observed": observed, "predicted": 0.7 * observed + rng.normal(6, 2, len(observed))}
