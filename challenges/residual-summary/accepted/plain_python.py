import math


def residual_summary(observed, predicted):
    residual_sum = absolute_sum = square_sum = 0.0
    for actual, prediction in zip(observed, predicted, strict=True):
        residual = actual - prediction
        residual_sum += residual
        absolute_sum += abs(residual)
        square_sum += residual * residual
    n = len(observed)
    return {"bias": residual_sum / n, "mae": absolute_sum / n, "rmse": math.sqrt(square_sum / n)}
