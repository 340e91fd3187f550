import numpy as np
from scipy import stats


def steps(residuals):
    theoretical, ordered = stats.probplot(residuals, fit=False)
    return {
        "rank": np.arange(len(residuals)) + 1,
        "morning": np.argsort(residuals, kind="stable") + 1,
        "position": stats.norm.cdf(theoretical),
        "theoretical": theoretical,
        "ordered": ordered,
        "normal": residuals.mean() + residuals.std() * theoretical,
    }


def generate_distributions():
    rng = np.random.default_rng(45)
    samples = {
        "bell": rng.normal(0, 1.5, 150),
        "heavy": rng.standard_t(3, 150),
        "skewed": rng.exponential(1.5, 150) - 1.5,
    }
    values = {}
    for name, residuals in samples.items():
        points = steps(residuals)
        values |= {name: points["ordered"], f"{name}_line": points["normal"]}
    return {"theoretical": points["theoretical"], **values}
