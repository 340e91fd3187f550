import numpy as np


def fit_line(x, y):
    return np.poly1d(np.polyfit(x, y, 1))


def compute_rmse(residuals):
    return np.sqrt(np.mean(residuals**2))


def out_of_fold(x, y, folds):
    residuals = np.empty(len(y))
    for fold in set(folds):
        held_out = np.equal(folds, fold)
        residuals[held_out] = y[held_out] - fit_line(x[~held_out], y[~held_out])(x[held_out])
    return {
        "residuals": residuals,
        "training_rmse": compute_rmse(y - fit_line(x, y)(x)),
        "out_of_fold_rmse": compute_rmse(residuals),
    }
