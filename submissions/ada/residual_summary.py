import numpy as np


def residual_summary(observed, predicted):
    errors = observed - predicted
    return {
        "bias": errors.mean(),
        "mae": np.abs(errors).mean(),
        "rmse": np.sqrt(np.square(errors).mean()),
    }
