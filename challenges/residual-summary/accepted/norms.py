import numpy as np


def residual_summary(observed, predicted):
    n = observed.size
    return {
        "rmse": float(np.linalg.norm(predicted - observed) / n**0.5),
        "mae": float(np.linalg.norm(predicted - observed, 1) / n),
        "bias": float(observed.mean() - predicted.mean()),
    }
