def residual_summary(observed, predicted):
    residuals = observed - predicted
    rmse = np.sqrt((residuals**2).mean())  # noqa: F821
    return {"bias": residuals.mean(), "mae": abs(residuals).mean(), "rmse": rmse}
