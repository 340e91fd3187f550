format: 1
title: Split the variation, and find R²
position: 9
file: variance_decomposition.py
function: variance_decomposition
seed: "f28d36c0faf0a9cc891939d2775b0e24"
arguments:
  observed: array
  predicted: array
credit: per-key
keep_inputs: true
cases:
  - name: three mornings
    args: {observed: [9, 15, 21], predicted: [10, 12, 20]}
    expect: {total: 72, model: 59, error: 11, r2: 0.8472222222222222}
    hint: Work out each sum by itself. Here model + error is not the total.
  - name: a least-squares line
    args: {observed: [10, 14, 12, 16], predicted: [10.6, 12.2, 13.8, 15.4]}
    expect: {total: 20, model: 12.8, error: 7.2, r2: 0.64}
    hint: Square each term before you add, and return sums, not means.
  - name: always predicting the mean
    args: {observed: [-4, 1, 9], predicted: [2, 2, 2]}
    expect: {total: 86, model: 0, error: 86, r2: 0}
    hint: Predicting the mean observation every time gives an R² of zero.
  - name: always five degrees too high
    args: {observed: [12, 16], predicted: [17, 21]}
    expect: {total: 8, model: 58, error: 50, r2: -5.25}
    hint: Centre both total and model on the mean observation. R² can be negative.
  - name: fitted by least squares
    hidden: true
    generate: {using: least_squares, count: 2, size: 40}
    hint: R² is 1 - error / total.
  - name: biased predictions
    hidden: true
    generate: {using: biased, count: 2, size: 30}
    hint: The mean prediction need not equal the mean observation.
  - name: a long record
    hidden: true
    generate: {using: biased, count: 2, size: 1000}
    hint: Use no shortcut that holds only for least squares.
