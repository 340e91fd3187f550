"""Your RMSE is the standard deviation of the residuals, which leaves the bias out. Measure each
residual from zero, not from their mean."""


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {"bias": residuals.mean(), "mae": abs(residuals).mean(), "rmse": residuals.std()}
