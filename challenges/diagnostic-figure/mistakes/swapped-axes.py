"""Your top right panel has the predictions on the x axis. Put the observations on the x axis and
the predictions on the y axis."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm


def diagnostic_figure(x, observed, predicted):
    residuals = observed - predicted
    figure, ((fit_axes, agreement_axes), (residual_axes, histogram_axes)) = plt.subplots(2, 2)

    order = np.argsort(x)
    fit_axes.scatter(x, observed)
    fit_axes.plot(x[order], predicted[order])
    fit_axes.set(xlabel="x", ylabel="observed")

    agreement_axes.scatter(predicted, observed)
    agreement_axes.plot(observed, observed)
    agreement_axes.set(xlabel="observed", ylabel="predicted")

    residual_axes.scatter(x, residuals)
    residual_axes.axhline(0)
    residual_axes.set(xlabel="x", ylabel="residual")

    grid = np.linspace(np.min(residuals), np.max(residuals), 100)
    histogram_axes.hist(residuals, bins=10, density=True)
    histogram_axes.plot(grid, norm.pdf(grid, np.mean(residuals), np.std(residuals)))
    histogram_axes.set(xlabel="residual", ylabel="density")
    return figure
