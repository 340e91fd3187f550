import numpy as np
from scipy.stats import norm


def steps(x, observed, predicted):
    residual = observed - predicted
    if np.ptp(residual) <= 1e-9 * np.abs(residual).max():
        raise ValueError("a normal curve needs residuals that are not all the same")
    counts, edges = np.histogram(residual, 10)
    grid = np.linspace(edges[0], edges[-1], 100)
    return {
        "night": np.arange(len(x)) + 1,
        "residual": residual,
        "left": edges[:-1],
        "right": edges[1:],
        "count": counts,
        "density": counts / len(x) / np.diff(edges),
        "mean": residual.mean(),
        "deviation": residual.std(),
        "grid": grid,
        "normal": norm.pdf(grid, residual.mean(), residual.std()),
    }


def generate_underfit_example():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=100)
    observed = 2 * x**2 + rng.normal(0, 0.25, 100)
    predicted = x @ observed / (x @ x) * x
    return {"x": x, "observed": observed, "predicted": predicted, **steps(x, observed, predicted)}
