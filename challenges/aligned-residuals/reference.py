def index_by_id(ids, values):
    log = dict(zip(ids, values, strict=True))
    if len(log) != len(ids):
        raise ValueError("an ID repeats")
    return log


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    observations = index_by_id(observed_ids, observed)
    predictions = index_by_id(predicted_ids, predicted)
    if observations.keys() != predictions.keys():
        raise ValueError("an ID is on one side only")
    return {key: observations[key] - predictions[key] for key in observations}
