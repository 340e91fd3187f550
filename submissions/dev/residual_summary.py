from statistics import fmean


def compute_residuals(observed, predicted):
    return [o - p for o, p in zip(observed, predicted, strict=True)]


def residual_summary(observed, predicted):
    residuals = compute_residuals(observed, predicted)
    return {
        "bias": fmean(residuals),
        "mae": fmean(map(abs, residuals)),
        "rmse": fmean(x * x for x in residuals) ** 0.5,
    }
