"""Your total, model and error are means of squares. Return the sums, without dividing by n."""

import numpy as np


def variance_decomposition(observed, predicted):
    observed_mean = np.mean(observed)
    total = np.mean((observed - observed_mean) ** 2)
    model = np.mean((predicted - observed_mean) ** 2)
    error = np.mean((observed - predicted) ** 2)
    return {"total": total, "model": model, "error": error, "r2": 1 - error / total}
