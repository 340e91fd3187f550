"""Your R² is the squared correlation, which cannot see a bias. Use 1 - error / total."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    model = np.sum((predicted - observed_mean) ** 2)
    error = np.sum((observed - predicted) ** 2)
    r2 = np.corrcoef(observed, predicted)[0, 1] ** 2
    return {"total": total, "model": model, "error": error, "r2": r2}
