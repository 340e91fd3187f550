"""You check that each observation has a prediction. Check the other way round too: a prediction
with no observation is also a ValueError."""


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    observations = dict(zip(observed_ids, observed, strict=True))
    predictions = dict(zip(predicted_ids, predicted, strict=True))
    if (
        len(observations) < len(observed)
        or len(predictions) < len(predicted)
        or observations.keys() - predictions.keys()
    ):
        raise ValueError("the IDs do not match")
    return {key: observations[key] - predictions[key] for key in observations}
