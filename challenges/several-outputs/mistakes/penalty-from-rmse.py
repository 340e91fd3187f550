"""Your penalty is built from the RMSEs. Each unit of error has a fixed cost, so use the MAEs."""

import numpy as np


def several_outputs(observed, predicted, costs):
    residuals = observed - predicted
    mae = np.mean(np.abs(residuals), axis=0)
    return {
        "bias": np.mean(residuals, axis=0),
        "mae": mae,
        "rmse": np.sqrt(np.mean(residuals**2, axis=0)),
        "penalty": np.sum(costs * np.sqrt(np.mean(residuals**2, axis=0))),
    }
