import numpy as np


def residual_summary(observed, predicted):
    residuals = np.subtract(observed, predicted)
    return {
        "bias": np.average(residuals),
        "mae": np.average(np.abs(residuals)),
        "rmse": np.average(residuals * residuals),
    }
