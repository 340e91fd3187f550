"""A repeated ID gets through: a dict keeps only its last value. Compare the number of IDs with
the number of different IDs, and raise ValueError."""


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    if set(observed_ids) != set(predicted_ids):
        raise ValueError("the IDs do not match")
    predictions = dict(zip(predicted_ids, predicted, strict=True))
    return {key: observed[row] - predictions[key] for row, key in enumerate(observed_ids)}
