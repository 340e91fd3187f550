"""You divided each group's total by the number of all mornings. Divide by the group's own
count."""

import numpy as np


def baseline_against_candidate(groups, observed, baseline, candidate):
    result = {}
    for group in groups:
        if group not in result:
            rows = np.array(groups) == group
            before = np.abs(observed - baseline)[rows]
            after = np.abs(observed - candidate)[rows]
            result[group] = {
                "count": len(before),
                "baseline_mae": np.sum(before) / len(groups),
                "candidate_mae": np.sum(after) / len(groups),
                "worse": np.sum(after > before),
            }
    return result
