format: 1
title: Compute each residual
position: 1
file: residuals.py
function: residuals
seed: "fcceb68ff6e7082286aaa8b3a6790aec"
arguments:
  observed: array
  predicted: array
keep_inputs: true
cases:
  - name: three mornings
    args: {observed: [9, 15, 21], predicted: [10, 12, 20]}
    expect: [-1, 3, 1]
    hint: A morning that was warmer than predicted has a positive residual.
  - name: one too low and one too high
    args: {observed: [12, 16], predicted: [10, 18]}
    expect: [2, -2]
    hint: Keep one residual for each morning, with its sign.
  - name: a single morning
    args: {observed: [14.5], predicted: [15.25]}
    expect: [-0.75]
    hint: One morning still gives an array, of length one.
  - name: below freezing
    args: {observed: [-3, -0.5, 2], predicted: [-1, -2, -1.5]}
    expect: [-2, 1.5, 3.5]
    hint: The same subtraction works for negative temperatures.
  - name: perfect predictions
    args: {observed: [11, 13.5], predicted: [11, 13.5]}
    expect: [0, 0]
    hint: A morning with no error stays in the array, as a zero.
  - name: a week of mornings
    hidden: true
    generate: {using: season, count: 2, size: 7}
    hint: Return the residuals in the order of the mornings, unrounded.
  - name: a frosty month
    hidden: true
    generate: {using: frost, count: 2, size: 30}
    hint: Temperatures and residuals may both be negative.
  - name: a long record
    hidden: true
    generate: {using: season, count: 3, size: 1000}
    hint: The function should work for any number of mornings.
