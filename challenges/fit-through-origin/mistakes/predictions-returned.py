"""You returned the predictions as the residuals. Subtract them from y."""

import numpy as np


def fit_through_origin(x, y):
    theta = np.sum(x * y) / np.sum(x**2)
    return {"theta": theta, "residuals": theta * x}
