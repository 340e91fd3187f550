def residual_summary(observed, predicted):
    n = len(predicted)
    residuals = [predicted[index] - observed[index] for index in range(n)]
    return {
        "bias": sum(residuals) / n,
        "mae": sum(abs(x) for x in residuals) / n,
        "rmse": sum(x**2 for x in residuals) / n,
    }
