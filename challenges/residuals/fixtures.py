"""Invented greenhouse mornings, in °C."""


def season(rng, size):
    predicted = rng.uniform(8, 24, size)
    return {"observed": predicted + rng.normal(0.5, 1.5, size), "predicted": predicted}


def frost(rng, size):
    predicted = rng.uniform(-8, 3, size)
    return {"observed": predicted + rng.normal(-1, 2, size), "predicted": predicted}
