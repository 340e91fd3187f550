"""Your bias has the opposite sign. A residual is observed minus predicted."""


def residual_summary(observed, predicted):
    residuals = predicted - observed
    return {
        "bias": residuals.mean(),
        "mae": abs(residuals).mean(),
        "rmse": (residuals**2).mean() ** 0.5,
    }
