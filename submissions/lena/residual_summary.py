import numpy as np


def residual_summary(observed, predicted):
    residual = observed - predicted
    return {"bias": residual.mean(), "mae": abs(residual).mean(), "rmse": np.std(residual)}
