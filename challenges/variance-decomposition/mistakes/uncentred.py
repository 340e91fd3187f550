"""Your R² divides by the sum of the squared observations. Subtract their mean first: divide by the
total."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    model = np.sum((predicted - observed_mean) ** 2)
    error = np.sum((observed - predicted) ** 2)
    return {"total": total, "model": model, "error": error, "r2": 1 - error / np.sum(observed**2)}
