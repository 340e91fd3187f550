"""You ranked the misses by signed value, so large negative ones are left out. Rank them by
size."""

import numpy as np


def spread_and_tail(ids, observed, predicted, k):
    residuals = observed - predicted
    sizes = np.abs(residuals)
    low = predicted <= np.median(predicted)
    return {
        "low_mae": np.mean(sizes[low]),
        "high_mae": np.mean(sizes[~low]),
        "worst": [(ids[row], residuals[row]) for row in np.argsort(-residuals)[:k]],
    }
