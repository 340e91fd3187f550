import numpy as np


def steps(observed, predicted):
    residual = observed - predicted
    absolute_error = np.abs(residual)
    square = residual**2
    return {
        "morning": np.arange(len(observed)) + 1,
        "residual": residual,
        "bias": residual.mean(),
        "absolute_error": absolute_error,
        "mae": absolute_error.mean(),
        "square": square,
        "mse": square.mean(),
        "rmse": np.sqrt(square.mean()),
    }
