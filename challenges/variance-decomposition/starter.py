def variance_decomposition(observed, predicted):
    """Return {"total": ..., "model": ..., "error": ..., "r2": ...}. Leave the arguments alone."""
    raise NotImplementedError
