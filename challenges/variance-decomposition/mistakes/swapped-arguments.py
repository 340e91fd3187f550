"""You have the arguments the wrong way round. The observations come first, and the total is their
variation."""

import numpy as np


def variance_decomposition(predicted, observed):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    model = np.sum((predicted - observed_mean) ** 2)
    error = np.sum((observed - predicted) ** 2)
    return {"total": total, "model": model, "error": error, "r2": 1 - error / total}
