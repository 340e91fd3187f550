def residual_summary(observed, predicted):
    """Return {"bias": ..., "mae": ..., "rmse": ...}, unrounded. Leave the arguments unchanged."""
    raise NotImplementedError
