"""Invented nights: the heater's power in kW, and the warming that it gave in °C."""


def curved(rng, size):
    x = rng.uniform(1, 4, size)
    return {"x": x, "y": 2 * x**2 + rng.normal(0, 1, size)}


def offset(rng, size):
    x = rng.uniform(1, 8, size)
    return {"x": x, "y": 1.5 * x - 3 + rng.normal(0, 1, size)}
