format: 1
name: residual-summary
title: Summarise the residuals
position: 2
file: residual_summary.py
function: residual_summary
arguments: {observed: array, predicted: array}
credit: per-key
keep_inputs: true
hidden_remaining: 7
shrink: false
cases:
  - name: two misses cancel
    args:
      observed: [12.0, 16.0]
      predicted: [10.0, 18.0]
    expect: {bias: 0.0, mae: 2.0, rmse: 2.0}
    hint: Misses cancel in the bias. They must not cancel in MAE or RMSE.
  - name: one large miss
    args:
      observed: [10.0, 14.0, 21.0]
      predicted: [10.0, 14.0, 15.0]
    expect: {bias: 2.0, mae: 2.0, rmse: 3.4641016151377544}
    hint: For RMSE, square each residual, then take the mean, then the root.
  - name: three mornings
    args:
      observed: [9.0, 15.0, 21.0]
      predicted: [10.0, 12.0, 20.0]
    expect: {bias: 1.0, mae: 1.6666666666666667, rmse: 1.9148542155126762}
    hint: Return each measure at full precision.
  - name: a single morning
    args:
      observed: [14.5]
      predicted: [17.0]
    expect: {bias: -2.5, mae: 2.5, rmse: 2.5}
    hint: A prediction that is too high gives a negative bias. Divide by n, even when it is 1.
  - name: below freezing
    args:
      observed: [-3.0, -0.5, 2.0, -6.0]
      predicted: [-1.0, -2.0, -1.5, -1.0]
    expect: {bias: -0.5, mae: 3.0, rmse: 3.29772648956823}
    hint: Take the size of each residual, not of each temperature.
