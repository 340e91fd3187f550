import numpy as np


def steps(observed, predicted):
    residual = observed - predicted
    return {
        "morning": np.arange(len(observed)) + 1,
        "residual": residual,
        "verdict": [
            "too low" if value > 0 else "too high" if value < 0 else "right" for value in residual
        ],
    }
