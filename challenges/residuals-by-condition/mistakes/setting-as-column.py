"""The heater setting is a column of your result. Make it the index: leave out reset_index, or call
set_index("heater")."""

import numpy as np
import pandas as pd


def summarise_residuals(residuals):
    return {
        "count": len(residuals),
        "bias": np.mean(residuals),
        "mae": np.mean(np.abs(residuals)),
        "rmse": np.sqrt(np.mean(residuals**2)),
    }


def residuals_by_condition(records):
    residuals = records["observed"] - records["predicted"]
    rows = {
        setting: summarise_residuals(group)
        for setting, group in residuals.groupby(records["heater"])
    }
    return pd.DataFrame.from_dict(rows, orient="index").sort_index().reset_index(names="heater")
