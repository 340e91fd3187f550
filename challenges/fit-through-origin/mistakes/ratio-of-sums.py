"""Your θ is the sum of y over the sum of x, which is not the least-squares slope. Divide the sum
of x * y by the sum of x²."""

import numpy as np


def fit_through_origin(x, y):
    theta = np.sum(y) / np.sum(x)
    return {"theta": theta, "residuals": y - theta * x}
