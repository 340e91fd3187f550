import numpy as np


def residual_summary(observed, predicted):
    residuals = observed - predicted
    measures = {
        "bias": residuals.mean(),
        "mae": abs(residuals).mean(),
        "rmse": np.sqrt((residuals**2).mean()),
    }
    return {name: round(value, 2) for name, value in measures.items()}
