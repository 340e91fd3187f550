questions:
  - ask: The residuals fan out as the prediction rises, but stay centred on zero. What does that suggest?
    answers:
      - text: High predictions are too low.
        why: That would lift the points above zero on the right. These spread both ways.
      - text: High predictions are less certain.
        right: true
        why: The absolute error grows, so one error bar for every morning would mislead.
      - text: The thermometer is faulty in the heat.
        why: It could be, but so could much else. A funnel does not name its cause.
  - ask: Spring's residuals form a level band. What does that show about winter?
    answers:
      - text: The model will do as well in winter.
        why: No winter morning is in the plot, so the plot cannot speak for one.
      - text: The model will do badly in winter.
        why: It may or may not. You have no evidence either way.
      - text: Nothing.
        right: true
        why: A band is evidence only for the conditions that were sampled.
values:
  ids: {label: ID}
  observed: {label: Observed, unit: °C}
  predicted: {label: Predicted, unit: °C}
  k: {label: Residuals to list}
  residual: {label: Residual, unit: °C}
  absolute_error: {label: Absolute error, unit: °C}
  median: {label: Median prediction, unit: °C}
  half: {label: Half}
  low_mae: {label: MAE of the low half, unit: °C}
  high_mae: {label: MAE of the high half, unit: °C}
  worst_id: {label: ID}
  worst_residual: {label: Residual, unit: °C}
  band: {label: Residual, unit: °C}
  curve: {label: Residual, unit: °C}
  funnel: {label: Residual, unit: °C}
steps:
  - say: Find each residual and its absolute value.
    show: [ids, observed, predicted, residual, absolute_error]
  - say: Split the mornings at the median prediction, and average the absolute errors in each half.
    show: [ids, predicted, half, absolute_error, median, low_mae, high_mae]
  - say: Rank the residuals by absolute value and keep the largest, each with its ID and its sign.
    show: [worst_id, worst_residual]
plots:
  - name: patterns
    caption: Three invented models, on one vertical scale.
    data: generate_patterns
    share_y: true
    panels:
      - {title: A healthy band, points: [predicted, band], zero: true}
      - {title: A curve, points: [predicted, curve], zero: true}
      - {title: A funnel, points: [predicted, funnel], zero: true}
  - name: absolute-errors
    caption: Does the absolute error grow with the prediction?
    panels:
      - {points: [predicted, absolute_error], zero: true}
