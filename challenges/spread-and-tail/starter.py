def spread_and_tail(ids, observed, predicted, k):
    """Return {"low_mae": ..., "high_mae": ..., "worst": [(id, residual), ...]}.

    Leave the arguments unchanged.
    """
    raise NotImplementedError
