import numpy as np
from matplotlib.figure import Figure
from scipy import stats


def diagnostic_figure(x, observed, predicted):
    residuals = observed - predicted
    figure = Figure(layout="constrained")
    axes = figure.subplots(2, 2).ravel()
    for panel, points in zip(
        axes, [(x, observed), (observed, predicted), (x, residuals)], strict=False
    ):
        panel.scatter(*points, s=9, alpha=0.6)
    axes[0].plot(np.sort(x), predicted[x.argsort()], color="C1")
    axes[1].axline((0, 0), slope=1, color="grey")
    axes[2].hlines(0, x.min(), x.max(), color="grey")
    heights, edges = np.histogram(residuals, 10, density=True)
    axes[3].bar(edges[:-1], heights, np.diff(edges), align="edge")
    grid = np.linspace(edges[0], edges[-1], 100)
    axes[3].plot(grid, stats.norm(*stats.norm.fit(residuals)).pdf(grid), color="C1")
    labels = ["x observed", "observed predicted", "x residual", "residual density"]
    for panel, pair in zip(axes, labels, strict=True):
        panel.set_xlabel(pair.split()[0])
        panel.set_ylabel(pair.split()[1])
    return figure
