"""Your θ is the slope of a line with an intercept. This line must pass through the origin, so do
not centre the data."""

import numpy as np


def fit_through_origin(x, y):
    theta = np.sum((x - x.mean()) * y) / np.sum((x - x.mean()) ** 2)
    return {"theta": theta, "residuals": y - theta * x}
