questions:
  - ask: The residuals of your line through the origin do not average zero. Is the fit wrong?
    answers:
      - text: Yes, least squares always gives a bias of zero.
        why: It does when the model has an intercept. This one has none.
      - text: Not necessarily. Only the sum of x times the residual has to be zero.
        right: true
        why: That is the condition from which the formula for θ comes.
  - ask: The residuals curve when plotted against x. What is a sensible next step?
    answers:
      - text: Search for a better θ.
        why: This θ already has the least squared error. No slope can make a line bend.
      - text: Collect more data and fit the same line.
        why: More data would show the curve more clearly, but the line would still not follow it.
      - text: Try a model that can bend, and check its residuals on other nights.
        right: true
        why: The curve suggests a hypothesis, and data that you did not fit can test it.
values:
  night: {label: Night}
  x: {label: Power x, unit: kW}
  y: {label: Warming y, unit: °C}
  xy: {label: x × y}
  xx: {label: x²}
  sum_xy: {label: Sum of x × y}
  sum_xx: {label: Sum of x²}
  theta: {label: θ, unit: °C per kW}
  predicted: {label: Predicted, unit: °C}
  residuals: {label: Residual, unit: °C}
steps:
  - say: Multiply and square, add down each column, and divide one sum by the other.
    show: [night, x, y, xy, xx, sum_xy, sum_xx, theta]
  - say: Predict θ times x for each night, and subtract that from y.
    show: [night, x, y, predicted, residuals]
plots:
  - name: fit
    caption: Each residual is a point's height above the line.
    panels:
      - {title: Data and fit, points: [x, y], line: [ends, heights]}
      - {title: Residuals, points: [x, residuals], zero: true}
  - name: wrong-model
    caption: A hundred invented nights that follow a curve.
    data: generate_underfit_example
    panels:
      - {title: Data and fit, points: [x, y], line: [ends, heights]}
      - {title: Residuals, points: [x, residuals], zero: true}
