"""Your RMSE squares the mean residual, so opposite signs cancel. Square each one before
averaging."""


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {
        "bias": residuals.mean(),
        "mae": abs(residuals).mean(),
        "rmse": (residuals.mean() ** 2) ** 0.5,
    }
