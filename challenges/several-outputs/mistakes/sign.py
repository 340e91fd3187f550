"""Your bias has the opposite sign. A residual is observed minus predicted."""

import numpy as np


def several_outputs(observed, predicted, costs):
    residuals = predicted - observed
    mae = np.mean(np.abs(residuals), axis=0)
    return {
        "bias": np.mean(residuals, axis=0),
        "mae": mae,
        "rmse": np.sqrt(np.mean(residuals**2, axis=0)),
        "penalty": np.sum(costs * mae),
    }
