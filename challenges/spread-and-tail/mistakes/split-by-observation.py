"""You split the mornings by what was observed. Split by the prediction, which is what you know
beforehand."""

import numpy as np


def spread_and_tail(ids, observed, predicted, k):
    residuals = observed - predicted
    absolute_errors = np.abs(residuals)
    low = observed <= np.median(observed)
    return {
        "low_mae": np.mean(absolute_errors[low]),
        "high_mae": np.mean(absolute_errors[~low]),
        "worst": [(ids[row], residuals[row]) for row in np.argsort(-absolute_errors)[:k]],
    }
