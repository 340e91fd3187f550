"""You standardised the residuals. Leave them in their own units, so that the slope shows their
spread."""

from statistics import NormalDist

import numpy as np


def qq_points(residuals):
    n = len(residuals)
    last = 0.5 ** (1 / n)
    positions = (np.arange(1, n + 1) - 0.3175) / (n + 0.365)
    positions[0], positions[-1] = 1 - last, last
    residuals = (residuals - residuals.mean()) / residuals.std()
    return [NormalDist().inv_cdf(position) for position in positions], np.sort(residuals)
