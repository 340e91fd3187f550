"""You have the two models the wrong way round. The baseline is the third argument and the
candidate is the fourth."""

import numpy as np


def baseline_against_candidate(groups, observed, candidate, baseline):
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
                "worse": np.sum(after > before),
            }
    return result
