format: 1
title: Diagnose on mornings that the fit never saw
position: 12
file: out_of_fold.py
function: out_of_fold
seed: "790e4743bbfe268ffb88d5fc95b4bf15"
arguments:
  x: array
  y: array
  folds: int64
tolerance: {atol: 1e-8}  # ways of fitting a line differ in their last digits
credit: per-key
keep_inputs: true
cases:
  - name: two folds
    args: {x: [0, 2, 4, 6], y: [10, 14, 12, 16], folds: [0, 1, 0, 1]}
    expect: {residuals: [-3, 3, -3, 3], training_rmse: 1.3416407864998738, out_of_fold_rmse: 3}
    hint: Predict each fold from a line fitted to all the other rows.
  - name: folds of different sizes
    args: {x: [-2, 1, 3, 4, 7, 9], y: [5, 9, 8, 13, 12, 19], folds: [2, 0, 1, 0, 0, 2]}
    hint: Put each residual back in its own row, then take one RMSE over all of them.
  - name: leave one out
    args: {x: [0, 1, 3], y: [8, 11, 11], folds: [7, 3, 5]}
    hint: The fold labels need not start at 0 or be consecutive.
  - name: a month in five folds
    hidden: true
    generate: {using: season, count: 3, size: 31}
    hint: The line has both a slope and an intercept.
  - name: a long record
    hidden: true
    generate: {using: season, count: 2, size: 1000}
    hint: The training RMSE comes from one line fitted to every row.
equivalent:
  dropped-09a915: Holding a fold out again gives the same residuals.
  swapped-89a7e2: Equality is symmetric.
  swapped-93e1fb: RMSE squares the residuals, so their sign is lost.
