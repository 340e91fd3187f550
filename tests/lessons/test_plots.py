import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from judge.errors import InputError
from judge.lessons.lesson import load_teaching
from judge.lessons.plots import build_figure, render_plot
from judge.lessons.values import get_lesson_values
from judge.lessons.worked_example import build_worked_example
from sandbox.runtime.figures import describe_figure
from tests.challenges.shipped import load_shipped_challenge, parametrize_challenges
from tests.lessons.example import make_lesson_challenge


def build_lesson_figures(name, grader):
    challenge = load_shipped_challenge(name)
    teaching, data = load_teaching(challenge), get_lesson_values(challenge, grader).data
    values = build_worked_example(challenge, grader).values
    return [
        build_figure(teaching, [(plot, data.get(plot.data, values))]) for plot in teaching.plots
    ]


@parametrize_challenges
def test_every_panel_has_data_and_labels(name, grader):
    panels = [
        panel
        for figure in build_lesson_figures(name, grader)
        for panel in describe_figure(figure).panels
    ]
    assert panels
    for panel in panels:
        assert len(panel["points"]) or panel["bars"]
        assert panel["xlabel"]


def test_panels_share_y_axis_and_have_zero_line(grader):
    (figure,) = build_lesson_figures("residuals-by-condition", grader)
    panels = describe_figure(figure).panels
    assert [panel["xlabel"] for panel in panels] == ["Predicted (°C)", "Day", "Heater"]
    assert all(sorted(panel["points"][:, 1]) == [-3, -2, -1, 1, 2, 3] for panel in panels)
    assert all(panel["horizontals"] == [0] for panel in panels)
    assert figure.axes[0].get_shared_y_axes().joined(figure.axes[0], figure.axes[2])


def test_equal_categorical_points_do_not_overlap(grader):
    (figure,) = build_lesson_figures("baseline-against-candidate", grader)
    assert len({tuple(point) for point in describe_figure(figure).panels[0]["points"]}) == 6


def test_fitted_line_starts_at_origin(grader):
    figure, _ = build_lesson_figures("fit-through-origin", grader)
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0, 0], [3, 6]]


def test_rounding_error_is_plotted_as_zero(grader):
    challenge = load_shipped_challenge("residuals")
    worked_example = build_worked_example(
        challenge, grader, field_texts={"observed": "1 2 3", "predicted": "1 2 3"}
    )
    noisy_example = replace(
        worked_example, values=worked_example.values | {"residual": [4e-16, 0.0, -9e-16]}
    )
    images = {
        render_plot(challenge, grader, None, "png", variant)
        for variant in (worked_example, noisy_example)
    }
    assert len(images) == 1


def test_concurrent_renders_are_identical(make_challenge, grader):
    challenge = make_lesson_challenge(make_challenge)
    with ThreadPoolExecutor(3) as pool:
        images = set(pool.map(lambda _: render_plot(challenge, grader, "scaled", "png"), range(3)))
    assert [image[:4] for image in images] == [b"\x89PNG"]
    custom_example = build_worked_example(challenge, grader, field_texts={"lengths": "5 6 9"})
    assert render_plot(challenge, grader, "scaled", "png", custom_example) not in images


@pytest.mark.filterwarnings("error")
def test_custom_ids_are_escaped_in_svg(grader):
    challenge, ids = load_shipped_challenge("aligned-residuals"), r"$\bad{$, --><script>, 月曜"
    custom_example = build_worked_example(
        challenge, grader, field_texts={"observed_ids": ids, "predicted_ids": ids}
    )
    image = render_plot(challenge, grader, "residuals", "svg", custom_example)
    assert b"<svg" in image
    assert b"<script" not in image


def test_missing_matplotlib_error_has_install_command(make_challenge, grader, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(InputError, match="pip install matplotlib"):
        render_plot(make_lesson_challenge(make_challenge), grader)
