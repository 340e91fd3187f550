"""Your RMSE is the mean squared error, in °C². Take its square root to get back to °C."""


def residual_summary(observed, predicted):
    residuals = observed - predicted
    return {"bias": residuals.mean(), "mae": abs(residuals).mean(), "rmse": (residuals**2).mean()}
