"""Your model sum is total - error, which holds only for least squares with an intercept. Work it
out from the predictions."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    error = np.sum((observed - predicted) ** 2)
    model = total - error
    return {"total": total, "model": model, "error": error, "r2": 1 - error / total}
