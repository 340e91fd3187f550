"""Two logs of invented greenhouse mornings, in °C, each in an order of its own."""

import numpy as np


def build_logs(rng, observed_rows, predicted_rows):
    """Build shuffled logs from observed_rows and predicted_rows of one generated record."""
    size = max(*observed_rows, *predicted_rows) + 1
    ids = [f"m{number}" for number in rng.choice(10 * size, size, replace=False)]
    predicted = rng.uniform(-4, 24, size)
    observed = predicted + rng.normal(0.5, 1.5, size)
    observed_order, predicted_order = (
        rng.permutation(observed_rows),
        rng.permutation(predicted_rows),
    )
    if np.array_equal(observed_order, predicted_order):
        predicted_order = np.roll(predicted_order, 1)
    return {
        "observed_ids": [ids[row] for row in observed_order],
        "observed": observed[observed_order],
        "predicted_ids": [ids[row] for row in predicted_order],
        "predicted": predicted[predicted_order],
    }


def shuffled(rng, size):
    return build_logs(rng, range(size), range(size))


def extra_prediction(rng, size):
    return build_logs(rng, range(size), range(size + 1))


def different_mornings(rng, size):
    return build_logs(rng, range(size), range(1, size + 1))


def repeated_prediction(rng, size):
    return build_logs(rng, range(size), [0, *range(size)])


def repeated_in_both(rng, size):
    return build_logs(rng, [0, *range(size)], [0, *range(size)])
