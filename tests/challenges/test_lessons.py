"""Check the numbers quoted in lessons against the steps and the references."""

import re
from types import SimpleNamespace

import numpy as np
from pytest import approx

from judge.lessons.values import get_example_cases
from judge.lessons.worked_example import build_worked_example
from sandbox.wire.values import Table
from tests.challenges.shipped import (
    generate_quadratic_data,
    load_reference,
    load_shipped_challenge,
    parametrize_challenges,
)

# Formatted with the first example's values and `compute_extra_values`; must occur in the lesson.
QUOTE_TEMPLATES = {
    "residuals": [
        f"| {n + 1} | {{observed[{n}]:g}} | {{predicted[{n}]:g}} | {{residual[{n}]:g}} "
        f"| {{absolute[{n}]:g}} |"
        for n in range(3)
    ],
    "residual-summary": [
        "observations of {observed[0]:g} and {observed[1]:g} °C",
        "predictions of {predicted[0]:g} and {predicted[1]:g} °C",
        "the residuals are {residual[0]:g} and {residual[1]:g} °C",
        "the bias is {bias:g} °C",
        "MAE is {mae:g} °C and RMSE is {rmse:g} °C",
        "| Bias | (0 + 0 + 6) / 3 | {outlier.bias:g} °C |",
        "| MAE | (0 + 0 + 6) / 3 | {outlier.mae:g} °C |",
        "| {outlier.mse:g} °C² | | RMSE | √{outlier.mse:g} | {outlier.rmse:.4f} °C |",
    ],
    "aligned-residuals": [
        *(
            f"| {{observed_ids[{n}]}} | {{observed[{n}]:g}} | {{matched[{n}]:g}} "
            f"| {{residual[{n}]:g}} | {{by_position[{n}]:g}} |"
            for n in range(3)
        ),
        "Both columns have a mean of {mean_by_position:g} °C",
    ],
    "residuals-by-condition": [
        "overall bias of {overall:g} °C",
        *(
            f"| {{setting[{n}]}} | {{residual[{row}]:g}}, {{residual[{row + 3}]:g}} "
            f"| {{count[{n}]}} | {{bias[{n}]:g}} | {{mae[{n}]:g}} | {{rmse[{n}]:.3g}} |"
            for n, row in enumerate([0, 2, 1])
        ),
    ],
    "residuals-in-time": [
        "are {residual[0]:g}, {residual[1]:g}, {residual[2]:g}, {residual[3]:g}, {residual[4]:g}",
        "longest run is {longest_run} mornings",
        "{products:g} / {centred_squares:g} = {lag1:.2f}",
        "{changes:g} / {squares:g} = {durbin_watson:.2f}",
        "lag-1 correlation of {unsorted:.2f}",
    ],
    "spread-and-tail": [
        "median prediction of {median:g} °C",
        "| {residual[0]:g}, {residual[1]:g}, {residual[2]:g} | {low_mae:g} |",
        "| {residual[3]:g}, {residual[4]:g}, {residual[5]:g} | {high_mae:.2f} |",
        "{worst_id[0]} at {worst_residual[0]:g} °C and {worst_id[1]} at {worst_residual[1]:g} °C",
    ],
    "several-outputs": [
        *(
            f"| {{{n}_residual[0]:g}}, {{{n}_residual[1]:g}}, {{{n}_residual[2]:g}} "
            f"| {{{n}_bias:.2g}} | {{{n}_mae:.3g}} | {{{n}_rmse:.3g}} |"
            for n in ("heat", "bill")
        ),
        "costs €{costs[0]:.2f} in lost growth",
        "€{heat_penalty:.2f} + €{bill_penalty:.2f} = €{penalty:.2f}",
    ],
    "baseline-against-candidate": [
        "from {overall_before:g} to {overall_after:.2f} °C",
        *(
            f"| {{group[{n}]}} | {{count[{n}]}} | {{baseline_mae[{n}]:g}} "
            f"| {{candidate_mae[{n}]:g}} | {{worse[{n}]}} |"
            for n in range(2)
        ),
    ],
    "variance-decomposition": [
        *(
            f"| {n} | {{{n}_term[0]:g}} + {{{n}_term[1]:g}} + {{{n}_term[2]:g}} | {{{n}:g}} |"
            for n in ("total", "model", "error")
        ),
        "1 - {error:g} / {total:g} = {r2:.3f}",
        "model + error is {both:g}, not {total:g}",
        "an R² of 0.67",  # Anscombe's, which test_references.py computes
    ],
    "fit-through-origin": [
        "({xy[0]:g} + {xy[1]:g} + {xy[2]:g}) / ({xx[0]:g} + {xx[1]:g} + {xx[2]:g}) = {theta:g} °C",
        "are {residuals[0]:g}, {residuals[1]:g} and {residuals[2]:g} °C",
        "θ = {curved.theta:.3f} and R² = {curved.r2:.3f}",
        "model / total gives {curved.shortcut:.3f}",
    ],
    "qq-points": [
        f"| {n + 1} | {{position[{n}]:.3g}} | {{quantile[{n}]:g}} | {{ordered[{n}]:g}} |"
        for n in range(5)
    ],
    "out-of-fold": [
        "training RMSE of {training_rmse:.2f} °C",
        *(
            f"| {n} | {{intercept[{n}]:g}} + {{slope[{n}]:g}}x "
            f"| {{predicted[{n}]:g}}, {{predicted[{n + 2}]:g}} | {{y[{n}]:g}}, {{y[{n + 2}]:g}} "
            f"| {{residuals[{n}]:g}}, {{residuals[{n + 2}]:g}} |"
            for n in range(2)
        ),
        "out-of-fold RMSE is {out_of_fold_rmse:g} °C",
    ],
    "diagnostic-figure": [
        "θ = {curved.theta:.3f}",
        "{residual[1]:g}, {residual[3]:g}, {residual[0]:g}, {residual[4]:g} and {residual[2]:g} °C",
        "their mean, {mean:g} °C, and their standard deviation, {deviation:.2f} °C",
    ],
}


def compute_extra_values(name, values):
    """Compute the values that a lesson quotes in addition to its first example's steps."""
    x, y = generate_quadratic_data()
    theta = load_reference("fit-through-origin")(x, y)["theta"]
    sums = load_reference("variance-decomposition")(y, theta * x)
    outlier = load_reference("residual-summary")(np.array([0.0, 0, 6]), np.zeros(3))
    extra_values = {
        "curved": SimpleNamespace(theta=theta, shortcut=sums["model"] / sums["total"], **sums),
        "outlier": SimpleNamespace(mse=outlier["rmse"] ** 2, **outlier),
        "absolute": np.abs(values.get("residual", [])),
        "quantile": np.round(values.get("theoretical", []), 3),
    }
    if name in ("aligned-residuals", "residuals-in-time"):
        observed_predicted = np.array(values["observed"]), np.array(values["predicted"])
        extra_values["by_position"] = load_reference("residuals")(*observed_predicted)
        extra_values["mean_by_position"] = extra_values["by_position"].mean()
        extra_values["unsorted"] = load_reference("residuals-in-time")(
            np.arange(len(observed_predicted[0])), *observed_predicted
        )["lag1"]
    return extra_values


@parametrize_challenges
def test_lesson_numbers_match_computed_values(name, grader):
    challenge = load_shipped_challenge(name)
    values = build_worked_example(challenge, grader).values
    text = " ".join(challenge.files["lesson.md"].decode().split())
    for template in QUOTE_TEMPLATES[name]:
        phrase = template.format(**values, **compute_extra_values(name, values))
        assert phrase in text
        text = text.replace(phrase, "|")
    prose = re.sub(r"```.*?```|\$[^$]+\$", "", text)
    assert re.findall(r"\d+\.\d+", prose) == [], "add these to QUOTE_TEMPLATES"


def pair_expected_with_step_values(name, expected, values):
    """Pair each part of the reference's return value with the corresponding step value."""
    match name:
        case "residuals":
            return [(expected, values["residual"])]
        case "aligned-residuals":
            return [([expected[key] for key in values["observed_ids"]], values["residual"])]
        case "qq-points":
            return zip(expected, [values["theoretical"], values["ordered"]], strict=True)
        case "diagnostic-figure":
            histogram = expected.panels[3]
            bar_heights = [top for _, _, top in histogram["bars"]]
            normal = histogram["curves"][0][:, 1]
            return [
                (bar_heights, list(filter(None, values["density"]))),
                (normal, values["normal"]),
            ]
        case "spread-and-tail":
            expected = expected | {"worst": [residual for _, residual in expected["worst"]]}
            values = values | {"worst": values["worst_residual"]}
        case "several-outputs":
            keys = ("bias", "mae", "rmse")
            values = values | {key: [values[f"heat_{key}"], values[f"bill_{key}"]] for key in keys}
        case "baseline-against-candidate":
            rows = [expected[group] for group in values["group"]]
            expected = {key: [row[key] for row in rows] for key in rows[0]}
    if isinstance(expected, Table):
        expected = dict(zip(expected.names, expected.columns, strict=True))
    return [(value, values[key]) for key, value in expected.items()]


@parametrize_challenges
def test_step_results_match_reference(name, grader):
    challenge = load_shipped_challenge(name)
    for example, case in get_example_cases(challenge, grader).items():
        values = build_worked_example(challenge, grader, example).values
        for expected, actual in pair_expected_with_step_values(name, case.expected, values):
            assert actual == approx(expected, abs=1e-9), example


@parametrize_challenges
def test_example_fields_round_trip(name, grader):
    challenge = load_shipped_challenge(name)
    example = build_worked_example(challenge, grader)
    reparsed_example = build_worked_example(
        challenge, grader, field_texts={field.name: field.text for field in example.fields}
    )
    assert example.fields
    assert (reparsed_example.steps, reparsed_example.result) == (example.steps, example.result)
