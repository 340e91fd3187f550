def residuals(observed, predicted):
    """Return an array with one residual for each morning. Leave the arguments unchanged."""
    raise NotImplementedError
