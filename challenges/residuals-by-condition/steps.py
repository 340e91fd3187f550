import numpy as np


def steps(records):
    residual = records["observed"] - records["predicted"]
    heater = records["heater"]
    bias = residual.groupby(heater).mean()
    return {
        "residual": residual.to_numpy(),
        "overall": residual.mean(),
        "setting": list(bias.index),
        "count": residual.groupby(heater).size().to_numpy(),
        "bias": bias.to_numpy(),
        "mae": residual.abs().groupby(heater).mean().to_numpy(),
        "rmse": np.sqrt((residual**2).groupby(heater).mean().to_numpy()),
    }
