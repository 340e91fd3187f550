def residuals_in_time(times, observed, predicted):
    """Return {"lag1": ..., "durbin_watson": ..., "longest_run": ...}.

    The rows are not in time order. Leave the arguments unchanged.
    """
    raise NotImplementedError
