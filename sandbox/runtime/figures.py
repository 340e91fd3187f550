"""A matplotlib figure as plain data, independent of the API calls that drew it.

Colours, sizes and limits are omitted. A straight line is its slope and intercept, however far it
was drawn. Points are sorted; a curve keeps its order, from whichever end is further left.
matplotlib is imported only once a figure exists.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sandbox.wire.values import Figure

INVISIBLE_STYLES = (None, "None", "none", "", " ")


def describe_figure(figure: Any) -> Figure:
    """Describe a figure, or the figure of an Axes. Panels come in reading order."""
    figure = figure.figure
    visible_axes = [
        axes
        for axes in figure.axes
        if axes.get_visible() and axes.get_label() != "<colorbar>"
        if axes.axison or axes.has_data()
    ]
    visible_axes.sort(key=_get_reading_position)
    return Figure(
        [
            _describe_labels(axes, is_only_panel=len(visible_axes) == 1) | _describe_artists(axes)
            for axes in visible_axes
        ]
    )


def _get_reading_position(axes: Any) -> tuple[float, float]:
    # Prefer the grid cell's position: a layout engine may have moved the axes.
    cell = axes.get_subplotspec()
    bounds = cell.get_position(axes.figure) if cell else axes.get_position(original=True)
    return -round(bounds.y1, 3), round(bounds.x0, 3)


def _describe_labels(axes: Any, is_only_panel: bool) -> dict[str, Any]:
    figure = axes.figure
    title = axes.get_title() or axes.get_title("left") or axes.get_title("right")
    legends = filter(None, [axes.get_legend(), *figure.legends])
    return {
        "title": title or (figure.get_suptitle() if is_only_panel else ""),
        "xlabel": axes.get_xlabel() or figure.get_supxlabel(),
        "ylabel": axes.get_ylabel() or figure.get_supylabel(),
        "legend": [text.get_text() for legend in legends for text in legend.get_texts()],
        "xscale": axes.get_xscale(),
        "yscale": axes.get_yscale(),
        "xnames": _get_categories(axes.xaxis),
        "ynames": _get_categories(axes.yaxis),
    }


def _get_categories(axis: Any) -> list[str]:
    """Return the tick labels of a categorical axis, or of one with custom labels."""
    formatter = axis.get_major_formatter()
    if type(formatter).__name__ not in ("StrCategoryFormatter", "FuncFormatter", "FixedFormatter"):
        return []
    return [str(name) for name in formatter.format_ticks(axis.get_majorticklocs())]


def _describe_artists(axes: Any) -> dict[str, Any]:
    from matplotlib.collections import LineCollection, PathCollection, PolyCollection, QuadMesh
    from matplotlib.lines import AxLine

    straight_lines: dict[str, list[Any]] = {
        key: [] for key in ("horizontals", "verticals", "slopes")
    }
    points, markers, paths, areas = [], [], [], []
    images = [image.get_array() for image in _filter_visible(axes.images)]
    for line in _filter_visible(axes.lines):
        xy, transform = _filter_finite(line.get_xydata()), line.get_transform()
        if isinstance(line, AxLine):
            _add_straight_line(_get_axline_points(line), straight_lines)
        elif transform is axes.get_yaxis_transform() or transform is axes.get_xaxis_transform():
            _add_straight_line(xy, straight_lines)
        elif line.get_linestyle() in INVISIBLE_STYLES or line.get_linewidth() == 0 or len(xy) < 2:
            points += [xy] if line.get_marker() not in INVISIBLE_STYLES else []
        else:
            paths.append(xy)
            markers += [xy] if line.get_marker() not in INVISIBLE_STYLES else []
    for collection in _filter_visible(axes.collections):
        if isinstance(collection, PathCollection):
            points.append(_filter_finite(collection.get_offsets()))
        elif isinstance(collection, LineCollection):
            paths += [_filter_finite(segment) for segment in collection.get_segments()]
        elif isinstance(collection, PolyCollection):
            areas += [path.vertices for path in collection.get_paths()]
        elif isinstance(collection, QuadMesh):
            images.append(collection.get_array())
    bars = list(_iter_bars(axes, areas))
    has_linear_axes = axes.get_xscale() == axes.get_yscale() == "linear"
    return straight_lines | {
        "curves": _extract_curves(
            [path for path in paths if len(path) > 1], has_linear_axes, straight_lines
        ),
        "points": _sort_points(np.concatenate([np.empty((0, 2)), *points])),
        "markers": _sort_points(np.concatenate([np.empty((0, 2)), *markers])),
        "bars": sorted(
            [float(coordinate) for coordinate in bar] for bar in bars if bar[1] != bar[2]
        ),
        "areas": [np.unique(_filter_finite(area), axis=0) for area in areas],
        "images": [_convert_to_floats(image) for image in images],
    }


def _filter_visible(artists: Any) -> list[Any]:
    return [artist for artist in artists if artist.get_visible()]


def _convert_to_floats(values: Any) -> Any:
    return np.ma.asarray(values, dtype=float).filled(np.nan)


def _filter_finite(xy: Any) -> Any:
    xy = _convert_to_floats(xy).reshape(-1, 2)
    return xy[np.isfinite(xy).all(axis=1)]


def _sort_points(xy: Any) -> Any:
    return xy[np.lexsort((xy[:, 1], xy[:, 0]))]


def _get_axline_points(line: Any) -> Any:
    """Two points on a line that `axline` drew."""
    (x, y), slope = line.get_xy1(), line.get_slope()
    if slope is None:
        return np.array([(x, y), line.get_xy2()], dtype=float)
    return np.array([(x, y), (x, y + 1) if np.isinf(slope) else (x + 1, y + slope)], dtype=float)


def _extract_curves(
    paths: list[Any], has_linear_axes: bool, straight_lines: dict[str, list[Any]]
) -> list[Any]:
    """Move the straight paths to `straight_lines` and return the others."""
    stem_indices = set()
    for axis_index in (0, 1):
        # Parallel segments of different lengths, as in a stem plot, keep their endpoints.
        stems = {index: xy for index, xy in enumerate(paths) if np.ptp(xy[:, 1 - axis_index]) == 0}
        if len({(xy[:, axis_index].min(), xy[:, axis_index].max()) for xy in stems.values()}) > 2:
            stem_indices |= set(stems)
    curves = []
    for index, xy in enumerate(paths):
        if index not in stem_indices and _is_straight(
            sorted_points := _sort_points(xy), has_linear_axes
        ):
            _add_straight_line(sorted_points, straight_lines)
        else:
            curves.append(xy if tuple(xy[0]) <= tuple(xy[-1]) else xy[::-1].copy())
    return curves


def _is_straight(xy: Any, has_linear_axes: bool) -> bool:
    x, y = xy.T
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return True
    deviations = abs(y - np.interp(x, x[[0, -1]], y[[0, -1]]))
    return has_linear_axes and bool(deviations.max() <= 1e-9 * np.ptp(y) + 1e-14 * abs(y).max())


def _add_straight_line(xy: Any, straight_lines: dict[str, list[Any]]) -> None:
    if not len(xy):
        return
    (x0, y0), (x1, y1) = xy[0].tolist(), xy[-1].tolist()
    if y0 == y1:
        straight_lines["horizontals"].append(y0)
    elif x0 == x1:
        straight_lines["verticals"].append(x0)
    else:
        slope = (y1 - y0) / (x1 - x0)
        straight_lines["slopes"].append([slope, y0 - slope * x0])


def _iter_bars(axes: Any, areas: list[Any]) -> Iterator[tuple[float, float, float]]:
    """The centre, base and top of each bar. Any other patch is added to `areas`."""
    from matplotlib.patches import StepPatch

    is_horizontal = {
        id(patch): container.orientation == "horizontal"
        for container in axes.containers
        for patch in getattr(container, "patches", ())
    }
    for patch in _filter_visible(axes.patches):
        vertices = patch.get_patch_transform().transform(patch.get_path().vertices)
        if id(patch) in is_horizontal:
            (x, y), width, height = patch.get_xy(), patch.get_width(), patch.get_height()
            yield (
                (y + height / 2, x, x + width)
                if is_horizontal[id(patch)]
                else (x + width / 2, y, y + height)
            )
        elif isinstance(patch, StepPatch):
            top_values, edges, base = patch.get_data()
            bases = np.broadcast_to(0 if base is None else base, len(top_values))
            yield from zip((edges[:-1] + edges[1:]) / 2, bases, top_values, strict=True)
        elif step_bars := _extract_step_bars(vertices):
            yield from step_bars
        else:
            areas.append(vertices)


def _extract_step_bars(vertices: Any) -> list[tuple[float, float, float]]:
    """The bars under the outline that `hist(histtype="step")` or "stepfilled" draws."""
    deltas = np.diff(vertices, axis=0)
    if len(vertices) < 6 or not (deltas == 0).any(axis=1).all():
        return []
    rightward_indices = np.flatnonzero(deltas[:, 0] > 0)
    return [
        (vertices[index, 0] + deltas[index, 0] / 2, vertices[0, 1], vertices[index, 1])
        for index in rightward_indices
    ]
