def residuals(observed, predicted):
    return [actual - prediction for actual, prediction in zip(observed, predicted, strict=True)]
