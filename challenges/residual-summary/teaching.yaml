questions:
  - ask: A model's bias over the season is 0 °C. What do you know?
    answers:
      - text: Every prediction was right.
        why: Residuals of 2 and -2 °C also give a bias of zero. Only an MAE or RMSE of zero says this.
      - text: Its positive and negative residuals cancel.
        right: true
        why: That is all it says. The residuals themselves may be large, so report MAE or RMSE too.
      - text: Half of its predictions were too high.
        why: One large positive residual can cancel many small negative ones.
  - ask: Two models have the same MAE, and one has a much larger RMSE. How does that one differ?
    answers:
      - text: Its absolute errors are more uneven.
        right: true
        why: Squaring weights large errors more, so a few of them raise RMSE while MAE stays put.
      - text: It has a larger bias.
        why: Neither measure sees the sign of a residual. The bias does.
      - text: It is worse for every purpose.
        why: If each degree of error costs the same, the two models cost the same.
  - ask: Each degree of error wastes the same amount of fuel. Which measure tracks your fuel bill?
    answers:
      - text: Bias
        why: Residuals cancel in the bias, but each of them wastes fuel.
      - text: MAE
        right: true
        why: The waste is proportional to the sum of the absolute errors, and so to their mean.
      - text: RMSE
        why: RMSE gives a large error extra weight, which this bill does not.
values:
  morning: {label: Morning}
  observed: {label: Observed, unit: °C}
  predicted: {label: Predicted, unit: °C}
  residual: {label: Residual, unit: °C}
  absolute_error: {label: Absolute error, unit: °C}
  square: {label: Square, unit: °C²}
  bias: {label: Bias, unit: °C}
  mae: {label: MAE, unit: °C}
  mse: {label: Mean square, unit: °C²}
  rmse: {label: RMSE, unit: °C}
steps:
  - say: Subtract each prediction from its observation. The mean of these residuals is the bias.
    show: [morning, observed, predicted, residual, bias]
  - say: Drop the signs. The mean of the absolute values is the MAE.
    show: [morning, residual, absolute_error, mae]
  - say: Square the residuals, take the mean of the squares, then take its root.
    show: [morning, residual, square, mse, rmse]
  - say: Label the three results.
    show: [bias, mae, rmse]
plots:
  - name: residuals
    caption: The bias is the mean height of the points; the MAE is their mean distance from zero.
    panels:
      - {points: [morning, residual], zero: true}
