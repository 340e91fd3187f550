"""At least two invented greenhouse mornings, in °C. Warmer predictions have larger errors."""


def funnel(rng, size):
    size = max(size, 2)
    predicted = rng.triangular(-2, 4, 30, size)
    residuals = rng.standard_t(4, size) * (1 + predicted / 8)
    if size <= 12:  # a small input may be rounded, and its absolute errors must still not tie
        predicted = predicted.round()
        residuals = rng.choice([-1, 1], size) * (rng.permutation(size) + rng.uniform(0, 0.4, size))
    return {
        "ids": [f"m{number + 1}" for number in rng.permutation(size)],
        "observed": predicted + residuals,
        "predicted": predicted,
        "k": int(rng.integers(2, min(size, 8) + 1)),
    }
