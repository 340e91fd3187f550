format: 1
title: Summarise the residuals
position: 2
file: residual_summary.py
function: residual_summary
seed: "15ed42df2c0baa9afae99f0469a2778d"
arguments:
  observed: array
  predicted: array
credit: per-key
keep_inputs: true
cases:
  - name: two misses cancel
    args: {observed: [12, 16], predicted: [10, 18]}
    expect: {bias: 0, mae: 2, rmse: 2}
    hint: Residuals cancel in the bias. They must not cancel in MAE or RMSE.
  - name: one large miss
    args: {observed: [10, 14, 21], predicted: [10, 14, 15]}
    expect: {bias: 2, mae: 2, rmse: 3.4641016151377544}
    hint: For RMSE, square each residual, then take the mean, then the root.
  - name: three mornings
    args: {observed: [9, 15, 21], predicted: [10, 12, 20]}
    hint: Return each measure at full precision.
  - name: a single morning
    args: {observed: [14.5], predicted: [17]}
    expect: {bias: -2.5, mae: 2.5, rmse: 2.5}
    hint: A prediction that is too high gives a negative bias. Divide by n, even when it is 1.
  - name: below freezing
    args: {observed: [-3, -0.5, 2, -6], predicted: [-1, -2, -1.5, -1]}
    hint: Take the absolute value of each residual, not of each temperature.
  - name: a week of mornings
    hidden: true
    generate: {using: season, count: 2, size: 7}
    hint: Work out the residuals first, then each measure from them.
  - name: a frosty month
    hidden: true
    generate: {using: frost, count: 2, size: 30}
    hint: The bias can be negative. MAE and RMSE cannot.
  - name: a door left open
    hidden: true
    generate: {using: open_door, size: 100}
    hint: Every morning counts, including the rare large error.
  - name: a long record
    hidden: true
    generate: {using: season, count: 2, size: 1000}
    hint: Divide by the number of mornings that you were given, and do not round.
