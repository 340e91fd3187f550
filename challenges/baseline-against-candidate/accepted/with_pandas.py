import pandas as pd


def baseline_against_candidate(groups, observed, baseline, candidate):
    table = pd.DataFrame({"old": observed - baseline, "new": observed - candidate}).abs()
    table["group"] = groups
    table["worse"] = table["new"] > table["old"]
    summary = table.groupby("group").agg(
        count=("old", "size"),
        baseline_mae=("old", "mean"),
        candidate_mae=("new", "mean"),
        worse=("worse", "sum"),
    )
    return summary.to_dict("index")
