import numpy as np


def out_of_fold(x, y, folds):
    design = np.column_stack([np.ones_like(x), x])

    def predict_from_rows(rows):
        return design @ np.linalg.solve(design[rows].T @ design[rows], design[rows].T @ y[rows])

    predicted = np.zeros_like(y)
    for fold in np.unique(folds):
        predicted = np.where(folds == fold, predict_from_rows(folds != fold), predicted)
    return {
        "residuals": y - predicted,
        "training_rmse": np.std(y - predict_from_rows(slice(None))),
        "out_of_fold_rmse": np.linalg.norm(y - predicted) / len(y) ** 0.5,
    }
