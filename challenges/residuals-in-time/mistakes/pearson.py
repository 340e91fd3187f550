"""Your lag1 is the Pearson correlation of two shifted copies, each with its own mean and spread.
Use the lesson's formula, with one mean and one sum of squares."""

from itertools import groupby

import numpy as np


def residuals_in_time(times, observed, predicted):
    residuals = (observed - predicted)[np.argsort(times)]
    centred = residuals - np.mean(residuals)
    return {
        "lag1": np.corrcoef(centred[1:], centred[:-1])[0, 1],
        "durbin_watson": np.sum(np.diff(residuals) ** 2) / np.sum(residuals**2),
        "longest_run": max(len(list(run)) for sign, run in groupby(np.sign(residuals)) if sign),
    }
