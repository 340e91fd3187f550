"""Your RMSE is the mean squared error. Take its square root."""

import numpy as np
import pandas as pd


def summarise_residuals(residuals):
    return {
        "count": len(residuals),
        "bias": np.mean(residuals),
        "mae": np.mean(np.abs(residuals)),
        "rmse": np.mean(residuals**2),
    }


def residuals_by_condition(records):
    residuals = records["observed"] - records["predicted"]
    rows = {
        setting: summarise_residuals(group)
        for setting, group in residuals.groupby(records["heater"])
    }
    return pd.DataFrame.from_dict(rows, orient="index")
