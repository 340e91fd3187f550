questions:
  - ask: Your function returns a negative R². What does that mean?
    answers:
      - text: It has a bug, since a square cannot be negative.
        why: Despite its name, R² is 1 - error / total, which is negative when error exceeds total.
      - text: Predicting the mean observation would have had a smaller squared error.
        right: true
        why: The total is that baseline's squared error, and the model's is larger.
      - text: The predictions fall when the observations rise.
        why: Not necessarily. Predictions that rise in step but are far too high also give a negative R².
  - ask: When can you rely on total = model + error?
    answers:
      - text: Always.
        why: The worked example has a total of 72, and model + error of 70.
      - text: Whenever the bias is zero.
        why: That is not enough. The residuals must also be uncorrelated with the predictions.
      - text: For a least-squares fit with an intercept, on its own training data.
        right: true
        why: Its residuals sum to zero and are uncorrelated with its predictions, so the cross term vanishes.
values:
  morning: {label: Morning}
  observed: {label: Observed, unit: °C}
  predicted: {label: Predicted, unit: °C}
  mean: {label: Mean observation, unit: °C}
  from_mean: {label: Residual, unit: °C}
  residual: {label: Residual, unit: °C}
  total_term: {label: (y - ȳ)², unit: °C²}
  model_term: {label: (ŷ - ȳ)², unit: °C²}
  error_term: {label: (y - ŷ)², unit: °C²}
  total: {label: Total, unit: °C²}
  model: {label: Model, unit: °C²}
  error: {label: Error, unit: °C²}
  both: {label: Model + error, unit: °C²}
  r2: {label: R²}
steps:
  - say: Find the mean of the observations.
    show: [morning, observed, predicted, mean]
  - say: Square each of the three differences, then add down each column.
    show: [morning, total_term, model_term, error_term, total, model, error]
  - say: R² is 1 - error / total. See whether model + error equals the total this time.
    show: [r2, both, total]
plots:
  - name: mean-and-model
    caption: R² compares the squared distances from zero in these two panels.
    share_y: true
    panels:
      - {title: Predicting the mean, points: [morning, from_mean], zero: true}
      - {title: The model, points: [morning, residual], zero: true}
