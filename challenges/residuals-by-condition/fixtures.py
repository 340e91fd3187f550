"""Invented greenhouse mornings, in °C. The model has a different bias at each heater setting."""

import numpy as np


def season(rng, size):
    setting = rng.choice(4, size, p=[0.4, 0.3, 0.2, 0.1])
    predicted = rng.uniform(-2, 26, size)
    bias = np.array([1.5, 0, -2, 0.5])[setting]
    records = {
        "id": [f"m{row + 1}" for row in range(size)],
        "time": np.arange(size) + 1,
        "heater": [("off", "low", "high", "eco")[number] for number in setting],
        "predicted": predicted,
        "observed": predicted + rng.normal(bias, 1.5),
    }
    return {"records": records}
