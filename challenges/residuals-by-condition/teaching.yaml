questions:
  - ask: The overall bias is zero, but the bias is positive when the heater is off. What follows?
    answers:
      - text: Taken together, the other mornings are predicted too high.
        right: true
        why: Their residuals must be negative on average to cancel the positive ones.
      - text: Switching the heater off causes the errors.
        why: It might, but the heater is off on hot mornings, so sunshine would explain them too.
      - text: The calculation has a mistake in it.
        why: The overall bias is a weighted mean of the groups' biases, which can cancel.
  - ask: One setting has the largest bias, and a count of 1. What should you do?
    answers:
      - text: Correct the model for that setting.
        why: You would be fitting one morning's noise.
      - text: Delete that morning.
        why: Being rare does not make it wrong, and it is all that you know about that setting.
      - text: Report it with its count, and collect more such mornings.
        right: true
        why: A single residual cannot tell a systematic bias from noise.
values:
  id: {label: ID}
  time: {label: Day}
  heater: {label: Heater}
  predicted: {label: Predicted, unit: °C}
  observed: {label: Observed, unit: °C}
  residual: {label: Residual, unit: °C}
  overall: {label: Overall bias, unit: °C}
  setting: {label: Heater}
  count: {label: Count}
  bias: {label: Bias, unit: °C}
  mae: {label: MAE, unit: °C}
  rmse: {label: RMSE, unit: °C}
steps:
  - say: Add each morning's residual to the record.
    show: [id, time, heater, predicted, observed, residual, overall]
  - say: Gather the residuals of each setting, and summarise each group by itself.
    show: [setting, count, bias, mae, rmse]
plots:
  - name: three-views
    caption: The same residuals three ways, on one vertical scale.
    share_y: true
    panels:
      - {title: By prediction, points: [predicted, residual], zero: true}
      - {title: By time, points: [time, residual], zero: true}
      - {title: By condition, points: [heater, residual], zero: true}
