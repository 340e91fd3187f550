"""Your residuals have the opposite sign. A residual is observed minus predicted."""

import numpy as np


def fit_through_origin(x, y):
    theta = np.sum(x * y) / np.sum(x**2)
    return {"theta": theta, "residuals": theta * x - y}
