def fit_through_origin(x, y):
    """Fit y = theta * x. Return {"theta": ..., "residuals": ...}. Leave the arguments unchanged."""
    raise NotImplementedError
