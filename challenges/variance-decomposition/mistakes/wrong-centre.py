"""Your model sum is centred on the mean prediction. Centre it on the mean observation, as the
total is."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.sum((observed - observed_mean) ** 2)
    model = np.sum((predicted - np.mean(predicted)) ** 2)
    error = np.sum((observed - predicted) ** 2)
    return {"total": total, "model": model, "error": error, "r2": 1 - error / total}
