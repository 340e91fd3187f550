"""You used the middle formula for every rank. The first and last positions have their own: see the
lesson's table."""

from statistics import NormalDist

import numpy as np


def qq_points(residuals):
    n = len(residuals)
    positions = (np.arange(1, n + 1) - 0.3175) / (n + 0.365)
    return [NormalDist().inv_cdf(position) for position in positions], np.sort(residuals)
