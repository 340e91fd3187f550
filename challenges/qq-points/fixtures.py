"""Invented residuals, in °C."""


def normal(rng, size):
    return {"residuals": rng.normal(0.5, 2, size)}


def heavy_tails(rng, size):
    return {"residuals": 2 * rng.standard_t(3, size)}
