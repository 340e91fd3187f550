import numpy as np


def residuals(observed, predicted):
    result = np.array(observed, dtype=float)
    result -= predicted
    return result
