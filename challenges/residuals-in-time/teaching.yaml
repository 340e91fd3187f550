questions:
  - ask: You shuffle a season's residuals. Which measure can change?
    answers:
      - text: Bias
        why: A sum is the same in any order.
      - text: RMSE
        why: The squares are the same ones, so their mean is too.
      - text: Durbin-Watson
        right: true
        why: It compares each residual with the one before, so it needs the true order.
  - ask: The residuals sit near zero until day 40 and are nearly all negative afterwards. What next?
    answers:
      - text: Conclude that the thermometer is broken.
        why: That is one explanation. A new shade cloth or a change of season would look the same.
      - text: Pick one explanation, and look for evidence that could rule it out.
        right: true
        why: The plot says when something changed. A second thermometer, say, could tell you what.
      - text: Subtract the overall bias from every prediction.
        why: One correction cannot suit both periods, and it would spoil the first.
values:
  times: {label: Day}
  observed: {label: Observed, unit: °C}
  predicted: {label: Predicted, unit: °C}
  day: {label: Day}
  residual: {label: Residual, unit: °C}
  run: {label: Run so far}
  longest_run: {label: Longest run}
  centred: {label: Minus the mean, unit: °C}
  product: {label: Times the one before, unit: °C²}
  products: {label: Sum of the products, unit: °C²}
  centred_squares: {label: Sum of the centred squares, unit: °C²}
  lag1: {label: Lag-1 correlation}
  change: {label: Change, unit: °C}
  change_squared: {label: Its square, unit: °C²}
  changes: {label: Sum of the squared changes, unit: °C²}
  squares: {label: Sum of the squared residuals, unit: °C²}
  durbin_watson: {label: Durbin-Watson}
steps:
  - say: The rows arrive in any order.
    show: [times, observed, predicted]
  - say: Sort the residuals by day, and count how long each sign lasts.
    show: [day, residual, run, longest_run]
  - say: Subtract the mean residual, multiply neighbours, and divide one sum by the other.
    show: [day, centred, product, products, centred_squares, lag1]
  - say: Take each change from the morning before, square it, and divide one sum by the other.
    show: [day, residual, change, change_squared, changes, squares, durbin_watson]
plots:
  - name: in-order
    caption: A run is a stretch on one side of the zero line.
    panels:
      - {points: [day, residual], line: [day, residual], zero: true}
