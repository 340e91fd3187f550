"""Your top left line joins the rows as they arrived, so it zigzags. Sort them by x first."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm


def diagnostic_figure(x, observed, predicted):
    residuals = observed - predicted
    figure, ((fit_axes, agreement_axes), (residual_axes, histogram_axes)) = plt.subplots(2, 2)

    fit_axes.scatter(x, observed)
    fit_axes.plot(x, predicted)
    fit_axes.set(xlabel="x", ylabel="observed")

    agreement_axes.scatter(observed, predicted)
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
