"""You split the mornings at the mean prediction. Use the median."""

import numpy as np


def spread_and_tail(ids, observed, predicted, k):
    residuals = observed - predicted
    absolute_errors = np.abs(residuals)
    low = predicted <= np.mean(predicted)
    return {
        "low_mae": np.mean(absolute_errors[low]),
        "high_mae": np.mean(absolute_errors[~low]),
        "worst": [(ids[row], residuals[row]) for row in np.argsort(-absolute_errors)[:k]],
    }
