def aligned_residuals(observed_ids, observed, predicted_ids, predicted):
    for key in observed_ids + predicted_ids:
        if observed_ids.count(key) != 1 or predicted_ids.count(key) != 1:
            raise ValueError(f"cannot match {key}")
    result = {}
    for row, key in enumerate(observed_ids):
        result[key] = float(observed[row] - predicted[predicted_ids.index(key)])
    return result
