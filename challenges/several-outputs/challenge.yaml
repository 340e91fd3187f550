format: 1
title: Keep several outputs apart
position: 7
file: several_outputs.py
function: several_outputs
seed: "777323112a670a49d519411887615251"
arguments:
  observed: array
  predicted: array
  costs: array
credit: per-key
keep_inputs: true
cases:
  - name: three mornings
    args:
      observed: [[12, 3], [16, 2], [20, 1.5]]
      predicted: [[10, 3.5], [18, 2.5], [17, 1]]
      costs: [0.6, 1]
    hint: Average down each column, so that °C are never added to euros.
  - name: as many mornings as outputs
    args: {observed: [[9, 4], [-1, 7]], predicted: [[10, 3], [2, 6.5]], costs: [2, 0.5]}
    hint: Rows are mornings and columns are outputs, even when the array is square.
  - name: a single morning
    args: {observed: [[14, 2]], predicted: [[17, 1.5]], costs: [1, 4]}
    expect: {bias: [-3, 0.5], mae: [3, 0.5], rmse: [3, 0.5], penalty: 5}
    hint: Multiply each output's MAE by its own cost, then add.
  - name: a month of mornings
    hidden: true
    generate: {using: season, count: 3, size: 30}
    hint: The costs belong in the penalty only.
  - name: a long record
    hidden: true
    generate: {using: season, count: 2, size: 500}
    hint: The penalty is for an average morning, not for the whole record.
