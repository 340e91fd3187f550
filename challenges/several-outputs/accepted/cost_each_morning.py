import numpy as np


def several_outputs(observed, predicted, costs):
    residuals = observed - predicted
    return {
        "bias": tuple(observed.mean(0) - predicted.mean(0)),
        "mae": abs(residuals).mean(0),
        "rmse": np.linalg.norm(residuals, axis=0) / np.sqrt(len(residuals)),
        "penalty": float((abs(residuals) @ costs).mean()),
    }
