"""You paired the values by position, but the logs can be in different orders. Find each
prediction by its ID."""


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    if not sorted(observed_ids) == sorted(predicted_ids) == sorted(set(observed_ids)):
        raise ValueError("the IDs do not match")
    return dict(zip(observed_ids, observed - predicted, strict=True))
