"""Your MAE and RMSE are under each other's keys. MAE averages absolute values; RMSE is the root of
the mean square."""


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {
        "bias": residuals.mean(),
        "mae": (residuals**2).mean() ** 0.5,
        "rmse": abs(residuals).mean(),
    }
