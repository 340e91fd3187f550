"""Your lag-1 correlation uses the residuals as they are. Subtract their mean first, or a bias will
look like a pattern."""

from itertools import groupby

import numpy as np


def residuals_in_time(times, observed, predicted):
    residuals = (observed - predicted)[np.argsort(times)]
    centred = residuals
    return {
        "lag1": np.sum(centred[1:] * centred[:-1]) / np.sum(centred**2),
        "durbin_watson": np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2),
        "longest_run": max(len(list(run)) for sign, run in groupby(np.sign(residuals)) if sign),
    }
