"""At least three invented mornings: the temperature outside and inside, in °C."""

import numpy as np


def season(rng, size):
    size = max(size, 3)
    # Space x evenly, so that a small input still determines a line after rounding.
    x = rng.permutation(np.linspace(-5, 15, size)) + rng.uniform(-1, 1, size)
    return {
        "x": x,
        "y": 8 + 0.8 * x + rng.normal(0, 2, size),
        "folds": rng.permutation(np.arange(size) % 5),
    }
