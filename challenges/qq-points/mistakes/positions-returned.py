"""You returned the positions, between 0 and 1. Turn each into a normal quantile with norm.ppf."""

import numpy as np


def qq_points(residuals):
    n = len(residuals)
    last = 0.5 ** (1 / n)
    positions = (np.arange(1, n + 1) - 0.3175) / (n + 0.365)
    positions[0], positions[-1] = 1 - last, last
    return positions, np.sort(residuals)
