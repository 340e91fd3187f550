import numpy as np


def steps(x, y, folds):
    labels = np.unique(folds)
    lines = []
    predicted = np.empty(len(y))
    for fold in labels:
        held_out = folds == fold
        if len(set(x[~held_out])) < 2:
            raise ValueError(f"a line needs two different x outside fold {fold:g}")
        lines.append(np.polyfit(x[~held_out], y[~held_out], 1))
        predicted[held_out] = np.polyval(lines[-1], x[held_out])
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    return {
        "morning": np.arange(len(x)) + 1,
        "fitted": fitted,
        "training": y - fitted,
        "training_rmse": np.sqrt(np.mean((y - fitted) ** 2)),
        "held_out": labels,
        "slope": [slope for slope, _ in lines],
        "intercept": [intercept for _, intercept in lines],
        "predicted": predicted,
        "residuals": y - predicted,
        "out_of_fold_rmse": np.sqrt(np.mean((y - predicted) ** 2)),
    }
