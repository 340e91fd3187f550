format: 1
title: Is a straight line enough?
position: 14
file: residual_lab.ipynb
packages: [pandas, matplotlib]
data: [mornings.csv]
tolerance: {rtol: 1e-6, atol: 1e-9}
questions:
  q1: {title: Fit a line, points: 2}
  q2: {title: Compute the residuals, points: 4}
  q3: {title: Plot the residuals, points: 2}
  q4: {title: Fit a parabola, points: 2}
  q5:
    title: Is the line enough?
    manual: true
    rubric:
      - {text: Names the curvature in the residuals, points: 2}
      - {text: Says that the line predicts too low at both extremes, points: 1}
      - {text: Chooses a model and gives evidence, points: 1}
cases:
  - name: predictions
    question: q1
    expression: "[line(-5.0), line(5.0), line(15.0)]"
    hint: The predictor is outside, and a line has degree 1.
  - name: predictions on other mornings
    question: q1
    expression: "[line(-5.0), line(5.0), line(15.0)]"
    inject_data: &other {mornings.csv: other_mornings.csv}
    hidden: true
    hint: &computed Compute the answer from the data, without typing in numbers.
  - name: the residuals
    question: q2
    variable: residuals
    hint: Subtract each prediction from the observed value.
  - name: the RMSE
    question: q2
    variable: rmse
    hint: Square, average, then take the square root.
  - name: the residuals on other mornings
    question: q2
    variable: residuals
    inject_data: *other
    hidden: true
    hint: *computed
  - name: the RMSE on other mornings
    question: q2
    variable: rmse
    inject_data: *other
    hidden: true
    hint: *computed
  - name: the residual plot
    question: q3
    drawn: true
    hint: Put outside on the x-axis and residuals on the y-axis.
  - name: the parabola's RMSE
    question: q4
    variable: parabola_rmse
    hint: Use the parabola's residuals, not the line's.
  - name: the parabola's RMSE on other mornings
    question: q4
    variable: parabola_rmse
    inject_data: *other
    hidden: true
    hint: *computed
