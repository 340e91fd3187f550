"""Your Durbin-Watson divides by the centred squares. It takes the residuals as they are; only lag1
subtracts the mean."""

from itertools import groupby

import numpy as np


def residuals_in_time(times, observed, predicted):
    residuals = (observed - predicted)[np.argsort(times)]
    centred = residuals - np.mean(residuals)
    return {
        "lag1": np.sum(centred[1:] * centred[:-1]) / np.sum(centred**2),
        "durbin_watson": np.sum(np.diff(residuals) ** 2) / np.sum(centred**2),
        "longest_run": max(len(list(run)) for sign, run in groupby(np.sign(residuals)) if sign),
    }
