from heapq import nlargest
from statistics import fmean, median


def spread_and_tail(ids, observed, predicted, k):
    residuals = [o - p for o, p in zip(observed, predicted, strict=True)]
    median_prediction = median(predicted)
    low, high = [], []
    for prediction, residual in zip(predicted, residuals, strict=True):
        (high if prediction > median_prediction else low).append(abs(residual))
    worst = nlargest(k, zip(ids, residuals, strict=True), key=lambda pair: abs(pair[1]))
    return {"low_mae": fmean(low), "high_mae": fmean(high), "worst": worst}
