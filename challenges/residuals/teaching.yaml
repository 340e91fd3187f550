questions:
  - ask: The model predicted 18 °C and the thermometer read 16 °C. What is the residual?
    answers:
      - text: -2 °C
        right: true
        why: Observed minus predicted is 16 - 18. It is negative because the prediction was too high.
      - text: 2 °C
        why: That is the absolute value of the residual, or the subtraction done the other way round.
      - text: 4 °C²
        why: That is the square of the residual. The residual itself is in °C and has a sign.
  - ask: Nearly every residual this month is positive. What does that tell you?
    answers:
      - text: The model usually predicts too high.
        why: A prediction above the observation gives a negative residual.
      - text: The model usually predicts too low.
        right: true
        why: A residual is positive when the observation is above the prediction.
      - text: It was a warm month.
        why: A warm morning that was predicted well has a residual near zero.
values:
  morning: {label: Morning}
  observed: {label: Observed, unit: °C}
  predicted: {label: Predicted, unit: °C}
  residual: {label: Residual, unit: °C}
  verdict: {label: The prediction was}
steps:
  - say: Put each observation beside its prediction.
    show: [morning, observed, predicted]
  - say: Subtract the prediction from the observation, and keep the sign.
    show: [morning, observed, predicted, residual, verdict]
plots:
  - name: residuals
    caption: Above the line, the prediction was too low.
    panels:
      - {points: [morning, residual], zero: true}
