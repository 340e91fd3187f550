"""Your worst residuals have the opposite sign. A residual is observed minus predicted."""

import numpy as np


def spread_and_tail(ids, observed, predicted, k):
    residuals = predicted - observed
    absolute_errors = np.abs(residuals)
    low = predicted <= np.median(predicted)
    return {
        "low_mae": np.mean(absolute_errors[low]),
        "high_mae": np.mean(absolute_errors[~low]),
        "worst": [(ids[row], residuals[row]) for row in np.argsort(-absolute_errors)[:k]],
    }
