"""At least three invented nights: the heater's power, its warming, and a line that underfits it."""


def wrong_model(rng, size):
    x = rng.uniform(1, 6, max(size, 3))
    observed = x**2 + rng.normal(0, 2, len(x))
    return {"x": x, "observed": observed, "predicted": x @ observed / (x @ x) * x}
