import numpy as np


def steps(observed, predicted):
    if np.ptp(observed) == 0:
        raise ValueError("R² needs observations that are not all the same")
    mean = observed.mean()
    terms = {
        "total": (observed - mean) ** 2,
        "model": (predicted - mean) ** 2,
        "error": (observed - predicted) ** 2,
    }
    sums = {name: squares.sum() for name, squares in terms.items()}
    return {
        "morning": np.arange(len(observed)) + 1,
        "mean": mean,
        "from_mean": observed - mean,
        "residual": observed - predicted,
        **{f"{name}_term": squares for name, squares in terms.items()},
        **sums,
        "both": sums["model"] + sums["error"],
        "r2": 1 - sums["error"] / sums["total"],
    }
