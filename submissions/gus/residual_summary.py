def residual_summary(observed, predicted):
    residuals = observed - predicted
    bias = sum(residuals) / len(residuals)
    mse = sum(residuals**2) / len(residuals)
    return {"bias": bias, "mae": abs(bias), "rmse": mse**0.5}
