import numpy as np


def describe_regression(baseline_error, candidate_error):
    if candidate_error <= baseline_error:
        return "no"
    return (
        "by rounding error"
        if np.isclose(baseline_error, candidate_error, rtol=1e-12, atol=0)
        else "yes"
    )


def steps(groups, observed, baseline, candidate):
    baseline_errors, candidate_errors = np.abs(observed - baseline), np.abs(observed - candidate)
    names = list(dict.fromkeys(groups))
    masks = [np.array(groups) == name for name in names]
    return {
        "morning": np.arange(len(groups)) + 1,
        "baseline_residual": observed - baseline,
        "candidate_residual": observed - candidate,
        "baseline_error": baseline_errors,
        "candidate_error": candidate_errors,
        "is_worse": list(map(describe_regression, baseline_errors, candidate_errors)),
        "overall_before": baseline_errors.mean(),
        "overall_after": candidate_errors.mean(),
        "group": names,
        "count": [rows.sum() for rows in masks],
        "baseline_mae": [baseline_errors[rows].mean() for rows in masks],
        "candidate_mae": [candidate_errors[rows].mean() for rows in masks],
        "worse": [(candidate_errors > baseline_errors)[rows].sum() for rows in masks],
    }
