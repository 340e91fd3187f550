import numpy as np


def steps(x, y):
    if not x.any():
        raise ValueError("at least one x must not be zero")
    theta = x @ y / (x @ x)
    ends = np.array([min(x.min(), 0), max(x.max(), 0)])  # extend the line to the origin
    return {
        "night": np.arange(len(x)) + 1,
        "xy": x * y,
        "xx": x * x,
        "sum_xy": x @ y,
        "sum_xx": x @ x,
        "theta": theta,
        "predicted": theta * x,
        "residuals": y - theta * x,
        "ends": ends,
        "heights": theta * ends,
    }


def generate_underfit_example():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=100)
    y = 2 * x**2 + rng.normal(0, 0.25, 100)
    return {"x": x, "y": y, **steps(x, y)}
