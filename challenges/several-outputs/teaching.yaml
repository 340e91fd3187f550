questions:
  - ask: You record electricity in cents in place of euros. What happens to an MAE pooled over both outputs?
    answers:
      - text: Nothing, because the model is the same.
        why: The model is the same, but one column's residuals are now a hundred times as large.
      - text: It grows, and electricity dominates it.
        right: true
        why: Pooling weights each output by its unit. Stated costs make the weighting deliberate.
  - ask: '`r` has a row for each morning and a column for each output. Which gives each output''s bias?'
    answers:
      - text: '`r.mean()`'
        why: That pools every number into one, mixing the units.
      - text: '`r.mean(axis=0)`'
        right: true
        why: The axis that you name is the one averaged away, and axis 0 runs over the mornings.
      - text: '`r.mean(axis=1)`'
        why: That averages each morning's degrees with its euros.
values:
  observed: {label: Observed}
  predicted: {label: Predicted}
  costs: {label: Costs}
  morning: {label: Morning}
  heat_observed: {label: Observed, unit: °C}
  heat_predicted: {label: Predicted, unit: °C}
  heat_residual: {label: Residual, unit: °C}
  heat_bias: {label: Bias, unit: °C}
  heat_mae: {label: MAE, unit: °C}
  heat_rmse: {label: RMSE, unit: °C}
  heat_penalty: {label: From temperature, unit: €}
  bill_observed: {label: Observed, unit: €}
  bill_predicted: {label: Predicted, unit: €}
  bill_residual: {label: Residual, unit: €}
  bill_bias: {label: Bias, unit: €}
  bill_mae: {label: MAE, unit: €}
  bill_rmse: {label: RMSE, unit: €}
  bill_penalty: {label: From electricity, unit: €}
  penalty: {label: Penalty for an average morning, unit: €}
same_length:
  - [observed, predicted]
steps:
  - say: Summarise the first column, the temperature.
    show: [morning, heat_observed, heat_predicted, heat_residual, heat_bias, heat_mae, heat_rmse]
  - say: Summarise the second column, the electricity.
    show: [morning, bill_observed, bill_predicted, bill_residual, bill_bias, bill_mae, bill_rmse]
  - say: Multiply each MAE by its cost. Both are now in euros, so they can be added.
    show: [heat_penalty, bill_penalty, penalty]
plots:
  - name: apart
    caption: Different units, so the panels do not share a scale.
    panels:
      - {title: Temperature, points: [morning, heat_residual], zero: true}
      - {title: Electricity, points: [morning, bill_residual], zero: true}
