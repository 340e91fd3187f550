"""Your residuals have the opposite sign. A residual is observed minus predicted."""


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    if not sorted(observed_ids) == sorted(predicted_ids) == sorted(set(observed_ids)):
        raise ValueError("the IDs do not match")
    predictions = dict(zip(predicted_ids, predicted, strict=True))
    return {key: predictions[key] - observed[row] for row, key in enumerate(observed_ids)}
