"""Invented greenhouse mornings, in °C. The candidate helps only the largest group."""

import numpy as np


def season(rng, size):
    group = rng.choice(3, size, p=[0.6, 0.25, 0.15])
    observed = rng.normal(np.array([15, 27, -3])[group], 2)
    exact = rng.random(size) < 0.15
    return {
        "groups": [("mild", "hot", "frost")[number] for number in group],
        "observed": observed,
        "baseline": np.where(exact, observed, observed + rng.normal(0, 2, size)),
        "candidate": observed + rng.normal(0, np.array([0.8, 2, 3.5])[group]),
    }
