import numpy as np


def residual_summary(observed, predicted):
    residuals = observed - predicted
    bias = float(np.mean(residuals))
    mae = float(np.mean(abs(residuals)))
    rmse = float(np.sqrt(np.mean(residuals**2)))
    print({"bias": bias, "mae": mae, "rmse": rmse})
