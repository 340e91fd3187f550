from itertools import pairwise

import numpy as np


def steps(times, observed, predicted):
    if len(set(times)) < len(times):
        raise ValueError("a day repeats")
    if np.ptp(observed - predicted) <= 1e-13 * np.abs([observed, predicted]).max():
        raise ValueError("lag-1 correlation needs residuals that are not all the same")
    order = np.argsort(times)
    residual = (observed - predicted)[order]
    centred = residual - residual.mean()
    product = centred[1:] * centred[:-1]
    change = np.diff(residual)
    run = [int(residual[0] != 0)]
    for previous, current in pairwise(residual):
        run.append(run[-1] + 1 if previous * current > 0 else int(current != 0))
    return {
        "day": times[order],
        "residual": residual,
        "run": run,
        "longest_run": max(run),
        "centred": centred,
        "product": [None, *product],
        "products": product.sum(),
        "centred_squares": centred @ centred,
        "lag1": product.sum() / (centred @ centred),
        "change": [None, *change],
        "change_squared": [None, *change**2],
        "changes": change @ change,
        "squares": residual @ residual,
        "durbin_watson": change @ change / (residual @ residual),
    }
