"""Invented greenhouse mornings: the temperature in °C, and the night's electricity in euros."""


def season(rng, size):
    predicted = rng.uniform([-2, 4], [24, 9], (size, 2))
    return {
        "observed": predicted + rng.normal([0.5, -0.3], [2, 0.7], (size, 2)),
        "predicted": predicted,
        "costs": rng.uniform(0.5, 4, 2),
    }
