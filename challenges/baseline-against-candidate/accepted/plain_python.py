from collections import defaultdict


def baseline_against_candidate(groups, observed, baseline, candidate):
    errors_by_group = defaultdict(list)
    for group, actual, baseline_value, candidate_value in zip(
        groups, observed, baseline, candidate, strict=True
    ):
        errors_by_group[group].append((abs(baseline_value - actual), abs(candidate_value - actual)))
    return {
        group: {
            "count": len(pairs),
            "baseline_mae": sum(baseline_value for baseline_value, _ in pairs) / len(pairs),
            "candidate_mae": sum(candidate_value for _, candidate_value in pairs) / len(pairs),
            "worse": sum(
                1 for baseline_value, candidate_value in pairs if candidate_value > baseline_value
            ),
        }
        for group, pairs in errors_by_group.items()
    }
