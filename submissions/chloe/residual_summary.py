import numpy as np


def residual_summary(observed, predicted):
    diff = np.array(observed) - np.array(predicted)
    summary = {}
    summary["bias"] = np.sum(diff) / diff.size
    summary["mae"] = np.sum(np.absolute(diff)) / diff.size
    summary["rmse"] = (np.dot(diff, diff) / diff.size) ** 0.5
    return summary


# try it on the example from the lesson
print(residual_summary([12, 16], [10, 18]))
