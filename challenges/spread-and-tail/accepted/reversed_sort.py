import numpy as np


def spread_and_tail(ids, observed, predicted, k):
    residuals = observed - predicted
    high = predicted > np.percentile(predicted, 50)
    rows = np.argsort(residuals**2)[::-1][:k]
    return {
        "low_mae": abs(residuals).mean(where=~high),
        "high_mae": abs(residuals).mean(where=high),
        "worst": [list(pair) for pair in zip(np.array(ids)[rows], residuals[rows], strict=True)],
    }
