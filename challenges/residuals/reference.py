def residuals(observed, predicted):
    return observed - predicted
