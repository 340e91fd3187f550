"""Your bottom left panel has no line at zero. Add one with axhline(0), so that a lean is easy to
see."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm


def diagnostic_figure(x, observed, predicted):
    residuals = observed - predicted
    figure, ((fit, agreement), (trend, shape)) = plt.subplots(2, 2)

    order = np.argsort(x)
    fit.scatter(x, observed)
    fit.plot(x[order], predicted[order])
    fit.set(xlabel="x", ylabel="observed")

    agreement.scatter(observed, predicted)
    agreement.plot(observed, observed)
    agreement.set(xlabel="observed", ylabel="predicted")

    trend.scatter(x, residuals)
    trend.set(xlabel="x", ylabel="residual")

    grid = np.linspace(np.min(residuals), np.max(residuals), 100)
    shape.hist(residuals, bins=10, density=True)
    shape.plot(grid, norm.pdf(grid, np.mean(residuals), np.std(residuals)))
    shape.set(xlabel="residual", ylabel="density")
    return figure
