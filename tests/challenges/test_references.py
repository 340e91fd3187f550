"""Check the reference solutions against published results and independent libraries."""

import re
import runpy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from sklearn import linear_model, metrics, model_selection
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.stattools import durbin_watson
from statsmodels.tools import eval_measures
from statsmodels.tsa.stattools import acf

from judge.spec.catalog import SHIPPED_DIRECTORY
from tests.challenges.shipped import generate_quadratic_data, load_reference, require_data_file

mae, rmse = metrics.mean_absolute_error, metrics.root_mean_squared_error


def generate_arguments(name, generator, size=200):
    return runpy.run_path(SHIPPED_DIRECTORY / name / "fixtures.py")[generator](
        np.random.default_rng(7), size
    )


def load_nist_dataset(name):
    """Return the header with the certified values, the observations and the inputs."""
    lines = require_data_file(f"nist/{name}.dat").read_text().splitlines()
    y, *inputs = np.loadtxt(lines[60:]).T
    return "\n".join(lines[:60]), y, inputs


def parse_certified_value(label, text):
    return approx(float(re.search(rf"{label} +(\S+)", text)[1]), rel=1e-9)


@pytest.mark.parametrize(("name", "degree"), [("Norris", 1), ("Pontius", 2), ("Longley", 1)])
def test_sums_of_squares_match_nist(name, degree):
    text, y, inputs = load_nist_dataset(name)
    columns = [stats.zscore(x) ** power for x in inputs for power in range(1, degree + 1)]
    fitted = OLS(y, np.column_stack([np.ones_like(y), *columns])).fit().fittedvalues
    actual = load_reference("variance-decomposition")(y, fitted)
    assert actual["r2"] == parse_certified_value("R-Squared", text)
    assert actual["model"] == parse_certified_value(r"Regression +\d+", text)
    assert actual["error"] == parse_certified_value(r"Residual +\d+", text)
    assert actual["total"] == approx(actual["model"] + actual["error"])


def test_origin_slope_matches_nist_but_r2_definition_differs():
    text, y, (x,) = load_nist_dataset("NoInt1")
    fit = load_reference("fit-through-origin")(x, y)
    actual = load_reference("variance-decomposition")(y, fit["theta"] * x)
    assert fit["theta"] == parse_certified_value(r"\n +B1", text)
    assert 1 - actual["error"] / (y @ y) == parse_certified_value("R-Squared", text)
    assert actual["r2"] < 0


def test_anscombe_sets_have_equal_r2_and_different_residuals():
    max_residuals = []
    for _, rows in pd.read_csv(require_data_file("anscombe.csv")).groupby("dataset"):
        x, y = rows.x.to_numpy(), rows.y.to_numpy()
        fitted = np.polyval(np.polyfit(x, y, 1), x)
        assert round(load_reference("variance-decomposition")(y, fitted)["r2"], 2) == 0.67
        max_residuals.append(abs(load_reference("residuals")(y, fitted)).max())
    assert len(max_residuals) == 4
    assert max(max_residuals) > 1.5 * min(max_residuals)


def test_origin_fit_on_quadratic_data_matches_ols():
    x, y = generate_quadratic_data()
    fit, expected = load_reference("fit-through-origin")(x, y), OLS(y, x).fit()
    assert round(fit["theta"], 3) == 1.544
    assert_allclose(fit["residuals"], expected.resid)
    assert fit["residuals"][x < 0.8].mean() < -0.1 < 0.1 < fit["residuals"][x >= 0.8].mean()


def test_summary_and_r2_match_sklearn_on_biased_predictions():
    arguments = generate_arguments("variance-decomposition", "biased")
    observed_predicted = arguments["observed"], arguments["predicted"]
    expected = {
        "bias": eval_measures.bias(*observed_predicted),
        "mae": mae(*observed_predicted),
        "rmse": rmse(*observed_predicted),
    }
    assert load_reference("residual-summary")(*observed_predicted) == approx(expected)
    assert load_reference("variance-decomposition")(*observed_predicted)["r2"] == approx(
        metrics.r2_score(*observed_predicted)
    )


def test_alignment_matches_pandas():
    arguments = generate_arguments("aligned-residuals", "shuffled")
    observed = pd.Series(arguments["observed"], arguments["observed_ids"])
    expected = observed - pd.Series(arguments["predicted"], arguments["predicted_ids"])
    assert load_reference("aligned-residuals")(**arguments) == expected.to_dict()


def test_group_summaries_match_sklearn():
    records = pd.DataFrame(generate_arguments("residuals-by-condition", "season")["records"])
    actual = load_reference("residuals-by-condition")(records)
    assert len(actual) == 4
    for setting, rows in records.groupby("heater"):
        observed_predicted = rows.observed, rows.predicted
        expected = [
            len(rows),
            eval_measures.bias(*observed_predicted),
            mae(*observed_predicted),
            rmse(*observed_predicted),
        ]
        assert list(actual.loc[setting]) == approx(expected)


def test_autocorrelation_metrics_match_statsmodels():
    arguments = generate_arguments("residuals-in-time", "lagged")
    rows = pd.DataFrame(arguments).sort_values("times")
    actual, residuals = (
        load_reference("residuals-in-time")(**arguments),
        rows.observed - rows.predicted,
    )
    assert actual["lag1"] == approx(acf(residuals, nlags=1)[1])
    assert actual["durbin_watson"] == approx(durbin_watson(residuals))


def test_group_mae_and_max_error_match_sklearn():
    arguments = generate_arguments("spread-and-tail", "funnel")
    actual = load_reference("spread-and-tail")(**arguments)
    observed, predicted = arguments["observed"], arguments["predicted"]
    low_mask = pd.qcut(predicted, 2, labels=False) == 0
    assert actual["low_mae"] == approx(mae(observed[low_mask], predicted[low_mask]))
    assert actual["high_mae"] == approx(mae(observed[~low_mask], predicted[~low_mask]))
    assert abs(actual["worst"][0][1]) == metrics.max_error(observed, predicted)


def test_multioutput_metrics_match_sklearn():
    arguments = generate_arguments("several-outputs", "season")
    actual, costs = load_reference("several-outputs")(**arguments), arguments["costs"]
    observed_predicted = arguments["observed"], arguments["predicted"]
    assert_allclose(actual["bias"], eval_measures.bias(*observed_predicted))
    assert_allclose(actual["mae"], mae(*observed_predicted, multioutput="raw_values"))
    assert_allclose(actual["rmse"], rmse(*observed_predicted, multioutput="raw_values"))
    assert actual["penalty"] == approx(mae(*observed_predicted, multioutput=costs) * costs.sum())


def test_baseline_and_candidate_mae_match_sklearn():
    arguments = generate_arguments("baseline-against-candidate", "season")
    actual = load_reference("baseline-against-candidate")(**arguments)
    for group, rows in pd.DataFrame(arguments).groupby("groups"):
        assert actual[group]["baseline_mae"] == approx(mae(rows.observed, rows.baseline))
        assert actual[group]["candidate_mae"] == approx(mae(rows.observed, rows.candidate))


@pytest.mark.parametrize("size", [1, 2, 3, 10, 1000])
def test_qq_points_match_probplot(size):
    residuals = generate_arguments("qq-points", "heavy_tails", size)["residuals"]
    expected = stats.probplot(residuals, fit=False)
    assert_allclose(load_reference("qq-points")(residuals), expected, rtol=1e-12, atol=1e-14)


def test_out_of_fold_residuals_match_cross_val_predict():
    arguments = generate_arguments("out-of-fold", "season")
    actual, x, y = (
        load_reference("out-of-fold")(**arguments),
        arguments["x"][:, None],
        arguments["y"],
    )
    regression, folds = (
        linear_model.LinearRegression(),
        model_selection.PredefinedSplit(arguments["folds"]),
    )
    predicted = model_selection.cross_val_predict(regression, x, y, cv=folds)
    assert_allclose(actual["residuals"], y - predicted)
    assert actual["out_of_fold_rmse"] == approx(rmse(y, predicted))
    assert actual["training_rmse"] == approx(rmse(y, regression.fit(x, y).predict(x)))
