"""Your residuals have the opposite sign. A residual is observed minus predicted, so it is
positive when the prediction was too low."""


def residuals(observed, predicted):
    return predicted - observed
