def fit_through_origin(x, y):
    points = list(zip(x, y, strict=True))
    theta = sum(a * b for a, b in points) / sum(a * a for a, _ in points)
    return {"theta": float(theta), "residuals": [b - theta * a for a, b in points]}
