"""Your RMSE squares the sum of the residuals, so opposite signs cancel. Square each one before
adding."""


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {
        "bias": residuals.mean(),
        "mae": abs(residuals).mean(),
        "rmse": (residuals.sum() ** 2 / len(residuals)) ** 0.5,
    }
