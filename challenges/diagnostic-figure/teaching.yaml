questions:
  - ask: The histogram of the residuals looks like a bell. Can the model still have the wrong shape?
    answers:
      - text: No, because normal residuals are just noise.
        why: A histogram throws away which x each residual came from, so it can hide a trend.
      - text: Yes, and the residuals against x would show it.
        right: true
        why: A curve that the model lacks puts different residuals at different x, whatever their overall shape.
  - ask: Why draw the histogram as a density, and not as counts?
    answers:
      - text: To put it on the same scale as the normal curve.
        right: true
        why: Both then enclose an area of about 1. Counts grow with the number of residuals.
      - text: To make the residuals more nearly normal.
        why: Rescaling the vertical axis leaves the shape as it was.
      - text: To keep every bar below 1.
        why: The area is 1, so narrow bars can be taller than 1.
values:
  night: {label: Night}
  observed: {label: Observed, unit: °C}
  predicted: {label: Predicted, unit: °C}
  residual: {label: Residual, unit: °C}
  left: {label: From, unit: °C}
  right: {label: To, unit: °C}
  count: {label: Count}
  density: {label: Density}
  mean: {label: Mean, unit: °C}
  deviation: {label: Standard deviation, unit: °C}
steps:
  - say: Find the residuals. The first three panels draw pairs of these columns.
    show: [night, x, observed, predicted, residual]
  - say: Count the residuals in 10 equal bins. Divide each count by n and by the bin's width.
    show: [left, right, count, density]
  - say: Fit the normal curve with the residuals' own mean and standard deviation.
    show: [mean, deviation]
plots:
  - name: wrong-model
    caption: The wrong model, a line fitted to a curve.
    data: generate_underfit_example
    columns: 2
    panels: &panels
      - {title: Data and fit, points: [x, observed], line: [x, predicted]}
      - {title: Predicted against observed, points: [observed, predicted], diagonal: true}
      - {title: Residuals against x, points: [x, residual], zero: true}
      - {title: Histogram and fitted normal, histogram: residual, line: [grid, normal]}
  - name: four-panels
    caption: The worked example.
    columns: 2
    panels: *panels
