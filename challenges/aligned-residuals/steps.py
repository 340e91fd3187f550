from collections import Counter

import numpy as np


def steps(observed_ids, observed, predicted_ids, predicted):
    for ids in (observed_ids, predicted_ids):
        [(key, count)] = Counter(ids).most_common(1)
        if count > 1:
            raise ValueError(f"the ID {key} repeats")
    if unmatched := set(observed_ids) ^ set(predicted_ids):
        raise ValueError(f"the ID {min(unmatched)} is in one log only")
    predictions = dict(zip(predicted_ids, predicted, strict=True))
    matched = np.array([predictions[key] for key in observed_ids])
    return {"matched": matched, "residual": observed - matched}
