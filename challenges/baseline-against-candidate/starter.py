def baseline_against_candidate(groups, observed, baseline, candidate):
    """Return a dict from each group to its own dict:

    {"count": ..., "baseline_mae": ..., "candidate_mae": ..., "worse": ...}

    Leave the arguments unchanged.
    """
    raise NotImplementedError
