format: 1
title: Draw the diagnostic figure
position: 13
file: diagnostic_figure.py
function: diagnostic_figure
seed: "060fb1cc1f4d7d6410a3c009a86c8805"
packages: [matplotlib, scipy]
arguments:
  x: array
  observed: array
  predicted: array
figure: [data, labels, scales]
limits: {time: 10s}
keep_inputs: true
cases:
  - name: a line through a curve
    args:
      x: [3, 1, 5, 2, 4]
      observed: [4.4, 0.7, 12.6, 2.1, 8.2]
      predicted: [6, 2, 10, 4, 8]
    hint: Go through the lesson's table one panel at a time. Copy its labels.
  - name: a fit that bends
    args: {x: [2, -1, 0], observed: [7.5, -2, 0.75], predicted: [4, 1, 0]}
    hint: Join the predictions that you were given, in order of x. Do not fit a line of your own.
  - name: the wrong model
    hidden: true
    points: 2
    generate: {using: wrong_model, size: 100}
    hint: Keep 10 bins however many residuals there are, and draw the normal curve at 100 points.
  - name: a long record
    hidden: true
    points: 2
    generate: {using: wrong_model, size: 1000}
    hint: Draw every point, on a new figure for each call.
equivalent:
  swapped-7d3d73: The same curve is drawn from right to left.
  swapped-ffd1ab: The normal density depends only on the distance between a point and the mean.
