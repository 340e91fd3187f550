"""At least two invented greenhouse mornings, in °C, out of time order."""

import numpy as np


def build_shuffled_inputs(rng, residuals):
    size = len(residuals)
    times = np.cumsum(rng.integers(1, 3, size))
    predicted = rng.uniform(-2, 24, size)
    rows = rng.permutation(size)
    return {
        "times": times[rows],
        "observed": (predicted + residuals)[rows],
        "predicted": predicted[rows],
    }


def lagged(rng, size):
    residuals = rng.normal(0.2, 1.5, max(size, 2))
    for day in range(1, len(residuals)):
        residuals[day] += 0.7 * residuals[day - 1]
    return build_shuffled_inputs(rng, residuals)


def changed_sensor(rng, size):
    residuals = rng.normal(0, 1.5, max(size, 2))
    residuals[len(residuals) // 2 :] -= 2
    return build_shuffled_inputs(rng, residuals)
