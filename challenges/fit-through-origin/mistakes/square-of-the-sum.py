"""Your θ divides by the square of the sum of x. Square each x before adding."""

import numpy as np


def fit_through_origin(x, y):
    theta = np.sum(x * y) / np.sum(x) ** 2
    return {"theta": theta, "residuals": y - theta * x}
