"""Your MAE is the absolute value of the mean, so residuals cancel. Take each residual's absolute
value first, then average."""


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {
        "bias": residuals.mean(),
        "mae": abs(residuals.mean()),
        "rmse": (residuals**2).mean() ** 0.5,
    }
