"""You averaged both outputs together, which adds degrees to euros. Average down each column, with
axis=0."""

import numpy as np


def several_outputs(observed, predicted, costs):
    residuals = observed - predicted
    mae = np.mean(np.abs(residuals))
    return {
        "bias": np.mean(residuals),
        "mae": mae,
        "rmse": np.sqrt(np.mean(residuals**2)),
        "penalty": np.mean(np.abs(residuals) @ costs),
    }
