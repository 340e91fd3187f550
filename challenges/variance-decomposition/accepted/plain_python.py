from math import dist


def variance_decomposition(observed, predicted):
    mean_predictions = [sum(observed) / len(observed)] * len(observed)
    total, error = dist(observed, mean_predictions) ** 2, dist(observed, predicted) ** 2
    return {
        "total": total,
        "model": dist(predicted, mean_predictions) ** 2,
        "error": error,
        "r2": (total - error) / total,
    }
