"""Your θ divides by the sum of y². Divide by the sum of x²."""

import numpy as np


def fit_through_origin(x, y):
    theta = np.sum(x * y) / np.sum(y**2)
    return {"theta": theta, "residuals": y - theta * x}
