def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    """Return a dict from each ID to its residual. Leave the arguments unchanged.

    Raise ValueError if an ID repeats, or is on one side only.
    """
    raise NotImplementedError
