"""You sorted the residuals by their own values, which always makes neighbours alike. Sort them by
time."""

from itertools import groupby

import numpy as np


def residuals_in_time(times, observed, predicted):
    residuals = np.sort(observed - predicted)
    centred = residuals - np.mean(residuals)
    return {
        "lag1": np.sum(centred[1:] * centred[:-1]) / np.sum(centred**2),
        "durbin_watson": np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2),
        "longest_run": max(len(list(run)) for sign, run in groupby(np.sign(residuals)) if sign),
    }
