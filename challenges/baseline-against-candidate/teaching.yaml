questions:
  - ask: You try a candidate on the baseline's ten worst mornings, and it beats the baseline on nine. What have you shown?
    answers:
      - text: That the candidate is the better model.
        why: Those mornings were picked for being the baseline's worst, so they favour any other model.
      - text: Little, until you compare them on the other mornings too.
        right: true
        why: The candidate may have spoiled mornings that the baseline got right.
  - ask: Can the overall MAE fall while most groups get worse?
    answers:
      - text: Yes, if the group that improves is large enough.
        right: true
        why: The overall MAE weights each group by its count.
      - text: No, because it is the plain average of the groups' MAEs.
        why: That holds when the groups are equally large. In general each morning counts once, not each group.
values:
  morning: {label: Morning}
  groups: {label: Group}
  observed: {label: Observed, unit: °C}
  baseline: {label: Baseline, unit: °C}
  candidate: {label: Candidate, unit: °C}
  baseline_residual: {label: Residual, unit: °C}
  candidate_residual: {label: Residual, unit: °C}
  baseline_error: {label: Baseline absolute error, unit: °C}
  candidate_error: {label: Candidate absolute error, unit: °C}
  is_worse: {label: "Worse?"}
  overall_before: {label: Overall baseline MAE, unit: °C}
  overall_after: {label: Overall candidate MAE, unit: °C}
  group: {label: Group}
  count: {label: Count}
  baseline_mae: {label: Baseline MAE, unit: °C}
  candidate_mae: {label: Candidate MAE, unit: °C}
  worse: {label: Made worse}
steps:
  - say: Put both predictions beside each observation.
    show: [morning, groups, observed, baseline, candidate]
  - say: Take each model's absolute error, and compare them morning by morning.
    show: [morning, groups, baseline_error, candidate_error, is_worse, overall_before, overall_after]
  - say: Summarise each group by itself.
    show: [group, count, baseline_mae, candidate_mae, worse]
plots:
  - name: by-group
    caption: The same mornings under both models, on one vertical scale.
    share_y: true
    panels:
      - {title: Baseline, points: [groups, baseline_residual], zero: true}
      - {title: Candidate, points: [groups, candidate_residual], zero: true}
