"""You counted a morning as worse when both models miss by the same amount. Count only strictly
larger misses."""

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
                "baseline_mae": np.mean(before),
                "candidate_mae": np.mean(after),
                "worse": np.sum(after >= before),
            }
    return result
