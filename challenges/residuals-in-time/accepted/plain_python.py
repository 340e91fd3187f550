from itertools import pairwise


def residuals_in_time(times, observed, predicted):
    residuals = [o - p for _, o, p in sorted(zip(times, observed, predicted, strict=True))]
    mean = sum(residuals) / len(residuals)
    longest = run = previous = 0
    for value in residuals:
        run = run + 1 if value * previous > 0 else int(value != 0)
        longest, previous = max(longest, run), value
    lag_product_sum = sum((a - mean) * (b - mean) for a, b in pairwise(residuals))
    return {
        "lag1": lag_product_sum / sum((a - mean) ** 2 for a in residuals),
        "durbin_watson": sum((b - a) ** 2 for a, b in pairwise(residuals))
        / sum(a * a for a in residuals),
        "longest_run": longest,
    }
