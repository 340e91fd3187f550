"""Your line passes through the origin. Fit an intercept as well as a slope."""

import numpy as np


def line(x, y):
    return np.poly1d([x @ y / (x @ x), 0])


def rmse(residuals):
    return np.sqrt(np.mean(residuals**2))


def out_of_fold(x, y, folds):
    residuals = np.empty(len(y))
    for fold in set(folds):
        held = np.equal(folds, fold)
        residuals[held] = y[held] - line(x[~held], y[~held])(x[held])
    return {
        "residuals": residuals,
        "training_rmse": rmse(y - line(x, y)(x)),
        "out_of_fold_rmse": rmse(residuals),
    }
