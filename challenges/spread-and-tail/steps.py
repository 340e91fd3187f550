import numpy as np


def steps(ids, observed, predicted, k):
    residual = observed - predicted
    absolute_error = np.abs(residual)
    median = np.median(predicted)
    high = predicted > median
    if len(set(ids)) < len(ids):
        raise ValueError("an ID repeats")
    if not high.any():
        raise ValueError("at least one prediction must be above the median")
    if k not in range(1, len(ids) + 1):
        raise ValueError(f"k must be an integer from 1 to {len(ids)}")
    rows = np.argsort(-absolute_error)[: int(k)]
    return {
        "residual": residual,
        "absolute_error": absolute_error,
        "median": median,
        "half": ["high" if above else "low" for above in high],
        "low_mae": absolute_error[~high].mean(),
        "high_mae": absolute_error[high].mean(),
        "worst_id": [ids[row] for row in rows],
        "worst_residual": residual[rows],
    }


def generate_patterns():
    rng = np.random.default_rng(1)
    predicted = rng.uniform(5, 25, 120)
    noise = rng.normal(0, 1, 120)
    quadratic_term = (predicted - 15) ** 2 / 16
    return {
        "predicted": predicted,
        "band": noise,
        "curve": quadratic_term - quadratic_term.mean() + noise / 2,
        "funnel": noise * (predicted - 4) / 9,
    }
