questions:
  - ask: A very flexible model has training residuals of nearly zero. What do you know about new mornings?
    answers:
      - text: Their residuals will be nearly zero too.
        why: It may have fitted the noise, which will be different on new mornings.
      - text: Their residuals will be large.
        why: It may, but a small training error does not prove that either.
      - text: Little, until you try it on rows that it was not fitted to.
        right: true
        why: Only those residuals are free of the fit's own influence.
  - ask: You see a curve in the test set's residuals, add a term, and the test RMSE falls. What can you report?
    answers:
      - text: The new test RMSE, as an estimate for unseen mornings.
        why: The test set chose the repair, so its RMSE is now too optimistic.
      - text: A promising repair, which needs fresh data to measure.
        right: true
        why: Those mornings have become a development set.
values:
  morning: {label: Morning}
  x: {label: Outside, unit: °C}
  y: {label: Inside, unit: °C}
  folds: {label: Fold}
  fitted: {label: Fitted, unit: °C}
  training: {label: Residual, unit: °C}
  training_rmse: {label: Training RMSE, unit: °C}
  held_out: {label: Fold held out}
  slope: {label: Slope}
  intercept: {label: Intercept, unit: °C}
  predicted: {label: Predicted, unit: °C}
  residuals: {label: Residual, unit: °C}
  out_of_fold_rmse: {label: Out-of-fold RMSE, unit: °C}
steps:
  - say: Fit one line to every row, and measure it on those same rows.
    show: [morning, x, y, fitted, training, training_rmse]
  - say: Hold out each fold in turn, and fit a line to the other rows.
    show: [held_out, intercept, slope]
  - say: Predict each row with the line that never saw it.
    show: [morning, folds, x, y, predicted, residuals, out_of_fold_rmse]
plots:
  - name: training-and-held-out
    caption: The same mornings, on one vertical scale.
    share_y: true
    panels:
      - {title: Training, points: [x, training], zero: true}
      - {title: Out of fold, points: [x, residuals], zero: true}
