"""Every setting has the same summary, that of the whole record. Use only each group's own rows."""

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
    rows = {setting: summarise_residuals(residuals) for setting in set(records["heater"])}
    return pd.DataFrame.from_dict(rows, orient="index")
