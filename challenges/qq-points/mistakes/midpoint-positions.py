"""Your positions are (i - 0.5) / n. That is a common convention, but this task uses Filliben's:
see the lesson's table."""

from statistics import NormalDist

import numpy as np


def qq_points(residuals):
    n = len(residuals)
    positions = (np.arange(1, n + 1) - 0.5) / n
    return [NormalDist().inv_cdf(position) for position in positions], np.sort(residuals)
