"""Your MAE is the median absolute error, which ignores how extreme the largest errors are. Use the
mean."""

import numpy as np


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {
        "bias": residuals.mean(),
        "mae": np.median(abs(residuals)),
        "rmse": (residuals**2).mean() ** 0.5,
    }
