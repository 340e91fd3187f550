def variance_decomposition(observed, predicted):
    n = len(observed)
    residuals = observed - predicted
    return {
        "total": n * observed.var(),
        "model": n * (predicted.var() + residuals.mean() ** 2),
        "error": residuals @ residuals,
        "r2": 1 - (residuals**2).mean() / observed.var(),
    }
