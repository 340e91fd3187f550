"""Compare the data, labels and scales of figures described by `sandbox.runtime.figures`."""

import re
from typing import Any

from msgspec.structs import replace

from judge.comparison.criteria import Comparator, Criteria, Difference
from judge.comparison.display import format_brief, format_count
from judge.comparison.numbers import compute_default_atol
from judge.comparison.unordered import compare_unordered
from judge.comparison.value_types import classify_value, is_array
from sandbox.wire.values import Figure

PLOT_ELEMENTS = {
    "points": "point",
    "horizontals": "horizontal line",
    "verticals": "vertical line",
    "slopes": "sloping line (slope, intercept)",
    "curves": "curve",
    "bars": "bar (centre, base, top)",
    "areas": "filled area",
    "images": "image",
}
LABELS = {"title": "title", "xlabel": "x label", "ylabel": "y label"}
SCALES = {"xscale": "x scale", "yscale": "y scale"}
_UNIT_SUFFIX = re.compile(r" ?(\([^()]*\)|\[[^\[\]]*\])$")


def compare_figures(
    actual: Figure, expected: Figure, criteria: Criteria, compare: Comparator
) -> Difference | None:
    if len(actual.panels) != len(expected.panels):
        expected_count = format_count(len(expected.panels), "panel")
        return Difference(
            "shape", f"expected a figure with {expected_count}, got {len(actual.panels):,}"
        )
    aspects = criteria.figure or ("data", "labels", "scales")
    for panel_number, (actual_panel, expected_panel) in enumerate(
        zip(actual.panels, expected.panels, strict=True), 1
    ):
        difference = (
            ("scales" in aspects and _compare_texts(actual_panel, expected_panel, SCALES))
            or (
                "data" in aspects
                and _compare_panel_data(actual_panel, expected_panel, criteria, compare)
            )
            or (
                "labels" in aspects
                and (
                    _compare_texts(actual_panel, expected_panel, LABELS)
                    or _compare_legends(actual_panel, expected_panel)
                )
            )
        )
        if difference:
            return Difference("value", difference.problem, f"panel {panel_number}")
    return None


def _compare_panel_data(
    actual: dict[str, Any], expected: dict[str, Any], criteria: Criteria, compare: Comparator
) -> Difference | None:
    # Centres and intercepts are derived from drawn coordinates, which loses some precision.
    criteria = replace(
        criteria, default_atol=max(criteria.default_atol, 100 * compute_default_atol([expected]))
    )
    for key, noun in PLOT_ELEMENTS.items():
        actual_elements, expected_elements = (
            _get_elements(actual, key),
            _get_elements(expected, key),
        )
        if key == "points" and len(actual_elements) != len(expected_elements):
            # A line's markers may replace a scatter plot of the same points, or be only styling.
            actual_elements, expected_elements = (
                _get_points_with_markers(actual, len(expected_elements)),
                _get_points_with_markers(expected, len(actual_elements)),
            )
        name = noun.split(" (")[0] if len(actual_elements) != len(expected_elements) else noun
        if difference := compare_unordered(
            actual_elements, expected_elements, criteria, compare, name
        ):
            return replace(difference, problem=difference.problem.removeprefix("in any order, "))
    for axis in ("x", "y"):
        names = _get_elements(expected, f"{axis}names")
        if len(names) and compare(actual.get(f"{axis}names"), names, criteria.require_order()):
            return Difference("value", f"expected the {axis} axis to name {format_brief(names)}")
    return None


def _get_elements(panel: dict[str, Any], key: str) -> Any:
    elements = panel.get(key)
    return elements if type(elements) is list or is_array(elements) else []


def _get_points_with_markers(panel: dict[str, Any], target_count: int) -> Any:
    points, markers = _get_elements(panel, "points"), _get_elements(panel, "markers")
    return [*points, *markers] if len(points) + len(markers) == target_count else points


def _normalize_text(text: Any) -> str:
    return " ".join(text[:1000].split()).casefold() if classify_value(text) == "string" else ""


def _compare_texts(
    actual: dict[str, Any], expected: dict[str, Any], names: dict[str, str]
) -> Difference | None:
    """Compare the texts keyed by `names`, ignoring a label or unit that `expected` omits."""
    for key, name in names.items():
        actual_text, expected_text = (
            _normalize_text(actual.get(key)),
            _normalize_text(expected.get(key)),
        )
        if expected_text and expected_text not in (actual_text, _UNIT_SUFFIX.sub("", actual_text)):
            actual_description = format_brief(actual[key]) if actual_text else "none"
            return Difference(
                "value",
                f"expected the {name} {format_brief(expected[key])}, got {actual_description}",
            )
    return None


def _compare_legends(actual: dict[str, Any], expected: dict[str, Any]) -> Difference | None:
    actual_entries = set(map(_normalize_text, _get_elements(actual, "legend")[:1000]))
    for entry in _get_elements(expected, "legend"):
        if _normalize_text(entry) not in actual_entries:
            return Difference("value", f"expected the legend to have {format_brief(entry)}")
    return None
