import numpy as np


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {
        "bias": np.mean(residuals),
        "mae": np.mean(np.abs(residuals)),
        "rmse": np.sqrt(np.mean(residuals**2)),
    }
