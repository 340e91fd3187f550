"""Render the declared plots as images. matplotlib receives plain values, never author code."""

import io
import math
import sys
import textwrap
import threading
import warnings
from collections import Counter
from typing import Any

from judge.errors import InputError
from judge.grading.grader import Grader
from judge.lessons.lesson import load_teaching
from judge.lessons.model import NamedValues, Panel, Plot, Teaching
from judge.lessons.values import get_lesson_values
from judge.lessons.worked_example import (
    WorkedExample,
    build_worked_example,
    format_rounded,
    suppress_rounding_error,
)
from judge.spec.model import Challenge
from judge.spec.strict_yaml import format_unknown_name

FORMATS = ("png", "svg", "pdf")
FIGURE_WIDTH, ROW_HEIGHT = 9.0, 3.3  # inches
HISTOGRAM_BINS = 10
MAX_CATEGORY_LABELS = 12  # per axis
POINT_COLOR, LINE_COLOR, GUIDE_COLOR = "#2166ac", "#d6604d", "#555555"

_render_lock = threading.Lock()  # matplotlib shares its fonts between figures


def render_plot(
    challenge: Challenge,
    grader: Grader,
    name: str | None = None,
    format: str = "svg",
    worked_example: WorkedExample | None = None,
) -> bytes:
    """Render the plot `name`, or, if it is None, all plots stacked vertically with captions."""
    teaching = load_teaching(challenge)
    plots = [plot for plot in teaching.plots if name in (None, plot.name)]
    if not teaching.plots:
        raise InputError(f"{challenge.name} declares no plots.")
    if not plots:
        raise InputError(
            "U" + format_unknown_name("plot", name, (plot.name for plot in teaching.plots))[1:]
        )
    named_datasets, worked_example = (
        get_lesson_values(challenge, grader).data,
        worked_example or build_worked_example(challenge, grader),
    )
    example_values = suppress_rounding_error(worked_example.values)
    plot_data = [
        (plot, named_datasets[plot.data] if plot.data else example_values) for plot in plots
    ]
    with _render_lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a learner's IDs, in any script
        image = io.BytesIO()
        build_figure(teaching, plot_data, captions=name is None).savefig(
            image, format=format, dpi=110
        )
    return image.getvalue()


def build_figure(
    teaching: Teaching, plot_data: list[tuple[Plot, NamedValues]], captions: bool = False
) -> Any:
    """Build a matplotlib figure, not registered with pyplot, with one subfigure per plot."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        install_command = f"{sys.executable} -m pip install matplotlib"
        raise InputError(f"Plots need matplotlib. Run: {install_command}") from None
    row_counts = [math.ceil(len(plot.panels) / plot.columns) for plot, _ in plot_data]
    width = (
        FIGURE_WIDTH if any(len(plot.panels) > 1 for plot, _ in plot_data) else FIGURE_WIDTH * 0.7
    )
    figure = Figure(figsize=(width, ROW_HEIGHT * sum(row_counts)), layout="constrained")
    subfigures = figure.subfigures(
        len(plot_data), squeeze=False, height_ratios=row_counts, hspace=0.05
    )
    for subfigure, row_count, (plot, values) in zip(
        subfigures.flat, row_counts, plot_data, strict=True
    ):
        column_count = min(plot.columns, len(plot.panels))
        grid = subfigure.subplots(row_count, column_count, sharey=plot.share_y, squeeze=False)
        for index, axes in enumerate(grid.flat):
            if index >= len(plot.panels):
                axes.remove()
                continue
            _draw_panel(axes, plot.panels[index], teaching, values)
            if plot.share_y and index % column_count:
                axes.set_ylabel("")
        if captions:
            caption = textwrap.fill(plot.caption, int(width * 10))
            subfigure.suptitle(caption, fontweight="bold", fontsize=11, parse_math=False)
    return figure


def _draw_panel(axes: Any, panel: Panel, teaching: Teaching, values: dict[str, Any]) -> None:
    if panel.histogram:
        y_values = [
            item for item in _convert_to_numbers(values[panel.histogram]) if math.isfinite(item)
        ]
        axes.hist(
            y_values, HISTOGRAM_BINS, density=True, color=POINT_COLOR, alpha=0.6, edgecolor="white"
        )
    if panel.zero:
        axes.axhline(0, color=GUIDE_COLOR, linewidth=1)
    if panel.line:
        x, y = panel.line
        pairs = sorted(
            zip(_configure_x_axis(axes, values[x]), _convert_to_numbers(values[y]), strict=False)
        )
        axes.plot([x for x, _ in pairs], [y for _, y in pairs], color=LINE_COLOR)
    if panel.points:
        x, y = panel.points
        marker_size = 40 if len(values[x]) < 30 else 14
        x_positions, y_values = _configure_x_axis(axes, values[x]), _convert_to_numbers(values[y])
        if _is_categorical(values[x]):
            x_positions = _offset_duplicate_points(x_positions, y_values)
        axes.scatter(x_positions, y_values, marker_size, POINT_COLOR, zorder=3)
    if panel.diagonal:
        start = axes.get_xlim()[0]
        axes.axline((start, start), slope=1, color=GUIDE_COLOR, linewidth=1)
    x, y = panel.points or panel.line or ("", "")
    axes.set_xlabel(teaching.format_heading(panel.histogram or x), parse_math=False)
    axes.set_ylabel("Density" if panel.histogram else teaching.format_heading(y), parse_math=False)
    axes.set_title(panel.title, fontsize=11, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def _convert_to_numbers(column: list[Any]) -> list[float]:
    return [item if isinstance(item, int | float) else math.nan for item in column]


def _is_categorical(column: list[Any]) -> bool:
    return any(isinstance(item, str) for item in column)


def _offset_duplicate_points(x_positions: list[float], y_values: list[float]) -> list[float]:
    """Offset equal points of a category horizontally, so that they do not overlap."""
    points = list(zip(x_positions, y_values, strict=True))
    counts, placed_counts = Counter(points), Counter[tuple[float, float]]()
    offset_positions = []
    for point in points:
        spacing = min(0.09, 0.7 / counts[point])
        offset_positions.append(
            point[0] + spacing * (placed_counts[point] - (counts[point] - 1) / 2)
        )
        placed_counts[point] += 1
    return offset_positions


def _configure_x_axis(axes: Any, column: list[Any]) -> list[float]:
    """Set the x ticks and return the x positions. Strings become evenly spaced categories."""
    if not _is_categorical(column):
        if all(isinstance(item, int) for item in column):
            axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        return _convert_to_numbers(column)
    category_indices = {name: index for index, name in enumerate(dict.fromkeys(column))}
    labeled_categories = list(category_indices)[
        :: math.ceil(len(category_indices) / MAX_CATEGORY_LABELS)
    ]
    labels = [format_rounded(name)[:14] for name in labeled_categories]
    rotation_options = {"rotation": 45, "ha": "right"} if sum(map(len, labels)) > 24 else {}
    axes.set_xticks(
        [category_indices[name] for name in labeled_categories],
        labels,
        parse_math=False,
        **rotation_options,
    )
    axes.set_xlim(-0.5, len(category_indices) - 0.5)
    return [category_indices[item] for item in column]
