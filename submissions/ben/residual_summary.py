from math import sqrt


def residual_summary(observed, predicted):
    n = len(observed)
    total = 0
    total_absolute = 0
    total_square = 0
    for index in range(n):
        residual = observed[index] - predicted[index]
        total += residual
        total_absolute += abs(residual)
        total_square += residual**2
    return {"bias": total / n, "mae": total_absolute / n, "rmse": sqrt(total_square / n)}
