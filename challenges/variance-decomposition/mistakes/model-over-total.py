"""Your R² is model / total, which holds only for least squares with an intercept. Use 1 - error /
total."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    model = np.sum((predicted - observed_mean) ** 2)
    error = np.sum((observed - predicted) ** 2)
    return {"total": total, "model": model, "error": error, "r2": model / total}
