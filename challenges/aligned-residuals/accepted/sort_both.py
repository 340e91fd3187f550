import numpy as np


def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    ids = sorted(set(observed_ids))
    if sorted(observed_ids) != ids or sorted(predicted_ids) != ids:
        raise ValueError("each ID must be in each log exactly once")
    residuals = observed[np.argsort(observed_ids)] - predicted[np.argsort(predicted_ids)]
    return dict(zip(np.array(ids), residuals, strict=True))
