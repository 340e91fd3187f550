import numpy as np
import pytest

from judge.comparison.compare import compare_values
from judge.comparison.criteria import Criteria
from judge.spec.model import Tolerance
from sandbox.runtime.figures import describe_figure

Figure = pytest.importorskip("matplotlib.figure").Figure
X = np.array([3.0, 1.0, 2.0, 5.0, 4.5])
Y = np.array([2.0, -1.0, 4.0, 0.5, 0.7])
COUNTS, EDGES = np.histogram(Y, 4)


def compare_plots(actual, expected, *aspects):
    def describe_plot(draw_plot):
        figure = Figure()
        draw_plot(figure.subplots())
        return describe_figure(figure)

    return compare_values(
        describe_plot(actual), describe_plot(expected), Criteria(Tolerance(), 1e-12, figure=aspects)
    )


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (lambda ax: ax.plot(X[::-1], Y[::-1], "ro"), lambda ax: ax.scatter(X, Y)),
        (
            lambda ax: [ax.scatter(*point) for point in zip(X, Y, strict=True)],
            lambda ax: ax.scatter(X, Y),
        ),
        (lambda ax: ax.hlines(0, 1, 5), lambda ax: ax.axhline(0)),
        (lambda ax: ax.plot(X, 0 * X), lambda ax: ax.axhline(0)),
        (lambda ax: ax.vlines(2, 0, 9), lambda ax: ax.axvline(2)),
        (lambda ax: ax.plot(X, 0.3 * X), lambda ax: ax.axline((0, 0), slope=0.3)),
        (lambda ax: ax.plot([0, 9], [0, 9]), lambda ax: ax.axline((0, 0), (1, 1))),
        (lambda ax: ax.plot(X, Y, "o-"), lambda ax: ax.plot(X, Y)),
        (lambda ax: ax.plot(X[::-1], Y[::-1]), lambda ax: ax.plot(X, Y)),
        (lambda ax: ax.plot(X, Y, "o-"), lambda ax: (ax.plot(X, Y), ax.scatter(X, Y))),
        (lambda ax: ax.stairs(COUNTS, EDGES), lambda ax: ax.hist(Y, 4)),
        (lambda ax: ax.hist(Y, 4, histtype="step"), lambda ax: ax.hist(Y, 4, rwidth=0.8)),
        (lambda ax: ax.hist(Y, 4, histtype="stepfilled"), lambda ax: ax.hist(Y, 4)),
        (
            lambda ax: ax.bar([0, 1], [3, 4], tick_label=["a", "b"]),
            lambda ax: ax.bar(["a", "b"], [3, 4]),
        ),
        (lambda ax: ax.set(ylabel="Residual (°C)"), lambda ax: ax.set(ylabel="Residual")),
        (lambda ax: ax.set(xlabel="Time  (h)", title="Mine"), lambda ax: ax.set(xlabel="time (h)")),
    ],
)
def test_equivalent_plots_have_no_difference(actual, expected):
    assert compare_plots(actual, expected) is None


@pytest.mark.parametrize(
    ("actual", "expected", "expected_message"),
    [
        (lambda ax: ax.scatter(Y, X), lambda ax: ax.scatter(X, Y), "no point matches"),
        (lambda ax: ax.plot(X, Y), lambda ax: ax.scatter(X, Y), "expected 5 points, got 0"),
        (lambda ax: None, lambda ax: ax.axhline(0), "expected 1 horizontal line, got 0"),
        (lambda ax: ax.plot(X, 2 * X), lambda ax: ax.plot(X, X), "sloping line"),
        (lambda ax: ax.plot(X, X**2), lambda ax: ax.plot(np.sort(X), np.sort(X) ** 2), "curve"),
        (lambda ax: ax.vlines(X, 0, -Y), lambda ax: ax.vlines(X, 0, Y), "curve"),
        (lambda ax: ax.hist(Y, 4), lambda ax: ax.hist(Y, 4, density=True), "bar"),
        (lambda ax: ax.bar(["b", "a"], [3, 4]), lambda ax: ax.bar(["a", "b"], [3, 4]), "name"),
        (lambda ax: ax.imshow([X]), lambda ax: ax.imshow([Y]), "image"),
        (lambda ax: ax.fill_between(X, -Y), lambda ax: ax.fill_between(X, Y), "area"),
        (lambda ax: ax.set(xlabel="t (s)"), lambda ax: ax.set(xlabel="t (h)"), "the x label"),
        (lambda ax: None, lambda ax: ax.set(ylabel="°C"), "the y label '°C', got none"),
        (lambda ax: None, lambda ax: ax.set(yscale="log"), "the y scale 'log', got 'linear'"),
        (lambda ax: ax.figure.add_subplot(222), lambda ax: None, "1 panel, got 2"),
    ],
)
def test_different_plots_report_the_differing_element(actual, expected, expected_message):
    assert expected_message in compare_plots(actual, expected).message


def test_only_selected_aspects_are_compared():
    def draw_titled_scatter(ax):
        ax.scatter(X, Y)
        ax.set(title="Residuals")

    assert compare_plots(lambda ax: ax.scatter(X, Y), draw_titled_scatter, "data", "scales") is None
    assert (
        compare_plots(lambda ax: ax.set(title="Residuals"), draw_titled_scatter, "labels") is None
    )


def test_panels_are_in_row_major_order():
    figure = Figure()
    for subplot_index in (4, 2, 3, 1):
        figure.add_subplot(2, 2, subplot_index, title=str(subplot_index))
    assert [panel["title"] for panel in describe_figure(figure).panels] == ["1", "2", "3", "4"]
