"""You averaged across each row, which adds degrees to euros. Average down each column, with
axis=0."""

import numpy as np


def several_outputs(observed, predicted, costs):
    residuals = observed - predicted
    mae = np.mean(np.abs(residuals), axis=1)
    return {
        "bias": np.mean(residuals, axis=1),
        "mae": mae,
        "rmse": np.sqrt(np.mean(residuals**2, axis=1)),
        "penalty": np.mean(np.abs(residuals) @ costs),
    }
