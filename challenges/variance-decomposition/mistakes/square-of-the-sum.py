"""Your error squares the sum of the residuals, so misses cancel. Square each one before adding."""

import numpy as np


def variance_decomposition(observed, predicted):
    centre = np.mean(observed)
    total = np.sum((observed - centre) ** 2)
    model = np.sum((predicted - centre) ** 2)
    error = np.sum(observed - predicted) ** 2
    return {"total": total, "model": model, "error": error, "r2": 1 - error / total}
