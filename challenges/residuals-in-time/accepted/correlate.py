import numpy as np


def residuals_in_time(times, observed, predicted):
    order = times.argsort()
    residuals = observed[order] - predicted[order]
    centred = residuals - residuals.mean()
    lags = np.correlate(centred, centred, "full")[len(residuals) - 1 :]
    runs = np.split(residuals, np.flatnonzero(np.diff(np.sign(residuals))) + 1)
    return {
        "lag1": lags[1] / lags[0],
        "durbin_watson": np.diff(residuals) @ np.diff(residuals) / (residuals @ residuals),
        "longest_run": np.max([np.count_nonzero(run) for run in runs]),
    }
