def qq_points(residuals):
    """Return (theoretical, ordered), both in rising order. Leave the argument unchanged."""
    raise NotImplementedError
