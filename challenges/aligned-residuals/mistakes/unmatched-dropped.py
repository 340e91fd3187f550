"""You left out the IDs that are on one side only. A lost morning could be the largest error, so
raise ValueError."""


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    observations = dict(zip(observed_ids, observed, strict=True))
    predictions = dict(zip(predicted_ids, predicted, strict=True))
    if len(observations) < len(observed) or len(predictions) < len(predicted):
        raise ValueError("an ID repeats")
    return {key: observations[key] - predictions[key] for key in observations if key in predictions}
