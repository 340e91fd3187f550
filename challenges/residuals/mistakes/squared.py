"""You squared each residual. Squares come later, in RMSE; a residual is the plain difference."""


def residuals(observed, predicted):
    return (observed - predicted) ** 2
