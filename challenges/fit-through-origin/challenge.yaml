format: 1
title: Fit a line through the origin
position: 10
file: fit_through_origin.py
function: fit_through_origin
seed: "79f384f210eddbc231994f39a4ea08cc"
arguments:
  x: array
  y: array
credit: per-key
keep_inputs: true
cases:
  - name: three nights
    args: {x: [1, 2, 3], y: [1, 3, 7]}
    expect: {theta: 2, residuals: [-1, -1, 1]}
    hint: Divide the sum of x times y by the sum of x squared.
  - name: an exact line
    args: {x: [2, 4], y: [3, 6]}
    expect: {theta: 1.5, residuals: [0, 0]}
    hint: Points on a line through the origin leave no residual.
  - name: a single night
    args: {x: [4], y: [-1]}
    expect: {theta: -0.25, residuals: [0]}
    hint: One point is enough to fix a line through the origin.
  - name: zero and negative inputs
    args: {x: [-2, 0, 2], y: [-3, 1, 6]}
    expect: {theta: 2.25, residuals: [1.5, 1, 1.5]}
    hint: Some x may be zero, and so may their sum. The sum of their squares is not.
  - name: a curve that the line misses
    hidden: true
    generate: {using: curved, count: 3, size: 100}
    hint: Each residual is y minus theta times x.
  - name: a long record with an offset
    hidden: true
    generate: {using: offset, count: 3, size: 1000}
    hint: Fit no intercept, even when the data would suit one.
