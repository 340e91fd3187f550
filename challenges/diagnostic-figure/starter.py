import matplotlib.pyplot as plt


def diagnostic_figure(x, observed, predicted):
    """Return a figure with the lesson's four panels. Leave the arguments unchanged."""
    figure, axes = plt.subplots(2, 2, layout="constrained")
    axes[0, 0].set(xlabel="x", ylabel="observed")
    return figure
