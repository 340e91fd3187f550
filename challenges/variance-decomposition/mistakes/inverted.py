"""Your R² is error / total, the share that is left unexplained. Subtract that from 1."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    model = np.sum((predicted - observed_mean) ** 2)
    error = np.sum((observed - predicted) ** 2)
    return {"total": total, "model": model, "error": error, "r2": error / total}
