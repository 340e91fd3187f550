"""You reported the absolute value of each worst residual. Rank by absolute value, but report the
residual with its sign."""

import numpy as np


def spread_and_tail(ids, observed, predicted, k):
    residuals = observed - predicted
    absolute_errors = np.abs(residuals)
    low = predicted <= np.median(predicted)
    return {
        "low_mae": np.mean(absolute_errors[low]),
        "high_mae": np.mean(absolute_errors[~low]),
        "worst": [(ids[row], absolute_errors[row]) for row in np.argsort(-absolute_errors)[:k]],
    }
