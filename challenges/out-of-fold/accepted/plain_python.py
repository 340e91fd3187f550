from statistics import fmean, linear_regression


def out_of_fold(x, y, folds):
    rows = list(zip(x.tolist(), y.tolist(), folds, strict=True))
    lines = {}
    for held_out in {None, *folds}:
        training_points = [(a, b) for a, b, fold in rows if fold != held_out]
        lines[held_out] = linear_regression(*zip(*training_points, strict=True))
    out_of_fold_residuals = [
        b - lines[fold].intercept - lines[fold].slope * a for a, b, fold in rows
    ]
    training_residuals = [b - lines[None].intercept - lines[None].slope * a for a, b, _ in rows]
    return {
        "residuals": out_of_fold_residuals,
        "training_rmse": fmean(residual * residual for residual in training_residuals) ** 0.5,
        "out_of_fold_rmse": fmean(residual * residual for residual in out_of_fold_residuals) ** 0.5,
    }
