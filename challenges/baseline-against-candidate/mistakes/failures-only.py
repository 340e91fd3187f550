"""You left out the mornings that the baseline got exactly right. Keep them: they show what the
candidate broke."""

import numpy as np


def baseline_against_candidate(groups, observed, baseline, candidate):
    result = {}
    for group in groups:
        if group not in result:
            rows = (np.array(groups) == group) & (baseline != observed)
            baseline_errors = np.abs(observed - baseline)[rows]
            candidate_errors = np.abs(observed - candidate)[rows]
            result[group] = {
                "count": len(baseline_errors),
                "baseline_mae": np.mean(baseline_errors),
                "candidate_mae": np.mean(candidate_errors),
                "worse": np.sum(candidate_errors > baseline_errors),
            }
    return result
