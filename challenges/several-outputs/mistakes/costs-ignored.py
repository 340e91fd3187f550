"""Your penalty adds the two MAEs as they are, in different units. Multiply each by its cost
first."""

import numpy as np


def several_outputs(observed, predicted, costs):
    residuals = observed - predicted
    mae = np.mean(np.abs(residuals), axis=0)
    return {
        "bias": np.mean(residuals, axis=0),
        "mae": mae,
        "rmse": np.sqrt(np.mean(residuals**2, axis=0)),
        "penalty": np.sum(mae),
    }
