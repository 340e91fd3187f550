import numpy as np


def residual_summary(observed, predicted):
    error = predicted - observed
    bias = np.mean(error)
    mae = np.mean(np.abs(error))
    rmse = np.sqrt(np.mean(error**2))
    return {"bias": bias, "mae": mae, "rmse": rmse}
