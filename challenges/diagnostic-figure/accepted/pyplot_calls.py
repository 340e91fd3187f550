import matplotlib.pyplot as plt
import numpy as np


def label_axes(title, x_label, y_label):
    plt.title(title)
    plt.xlabel(x_label)
    plt.ylabel(y_label)
    plt.grid(True)


def diagnostic_figure(x, observed, predicted):
    residuals = observed - predicted
    plt.figure(figsize=(10, 8))

    plt.subplot(221)
    plt.plot(x, observed, "o", label="data")
    plt.plot(*zip(*sorted(zip(x, predicted, strict=True)), strict=True), "r-", label="fit")
    plt.legend()
    label_axes("Data and fit", "X", "Observed")

    plt.subplot(222)
    plt.plot(observed, predicted, ".")
    limits = [min(*observed, *predicted), max(*observed, *predicted)]
    plt.plot(limits, limits, "k--")
    label_axes("Agreement", "Observed", "Predicted")

    plt.subplot(223)
    plt.plot(x, residuals, "x")
    plt.plot([x.min(), x.max()], [0, 0], "k")
    label_axes("Trend", "X", "Residual")

    plt.subplot(224)
    plt.hist(residuals, density=True, edgecolor="white")
    grid = np.linspace(min(residuals), max(residuals), 100)
    plt.plot(
        grid,
        np.exp(-((grid - residuals.mean()) ** 2) / (2 * residuals.var()))
        / np.sqrt(2 * np.pi * residuals.var()),
    )
    label_axes("Shape", "Residual", "Density")
    return plt.gcf()
