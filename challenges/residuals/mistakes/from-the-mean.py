"""You subtracted the mean observation. Subtract each morning's own prediction."""


def residuals(observed, predicted):
    return observed - observed.mean()
