format: 1
title: Read the residuals in time order
position: 5
file: residuals_in_time.py
function: residuals_in_time
seed: "2fc947446196c750903e479fbca9d247"
arguments:
  times: array
  observed: array
  predicted: array
credit: per-key
keep_inputs: true
cases:
  - name: a warm spell and a cold one
    args:
      times: [3, 1, 5, 2, 6, 4]
      observed: [15, 14, 9, 15, 10, 12]
      predicted: [14, 12, 11, 13, 12, 13]
    expect: {lag1: 0.6111111111111112, durbin_watson: 0.3333333333333333, longest_run: 3}
    hint: Put the residuals in time order before you compare neighbours.
  - name: always too low
    args: {times: [1, 2, 3, 4], observed: [13, 16, 15, 19], predicted: [12, 13, 13, 14]}
    hint: Subtract the mean residual for lag1, but not for Durbin-Watson or the run.
  - name: zeros belong to no run
    args:
      times: [1, 2, 3, 4, 5, 6, 7]
      observed: [11, 10, 10, 10, 12, 13, 9]
      predicted: [10, 10, 10, 10, 10, 10, 10]
    hint: A residual of exactly zero ends a run and does not start one.
  - name: two mornings
    args: {times: [9, 4], observed: [-2, 3], predicted: [-1, 0]}
    expect: {lag1: -0.5, durbin_watson: 1.6, longest_run: 1}
    hint: A run is counted in mornings, so the shortest has length 1.
  - name: the longest run comes last
    args: {times: [5, 4, 3, 2, 1], observed: [9.5, 8, 9, 12, 7], predicted: [10, 10, 10, 10, 10]}
    hint: Runs of negative residuals count too, and so does a run that reaches the end.
  - name: soil that holds its heat
    hidden: true
    generate: {using: lagged, count: 3, size: 40}
    hint: Sort the residuals by their times, not by their own values.
  - name: a replaced thermometer
    hidden: true
    generate: {using: changed_sensor, count: 2, size: 1000}
    hint: Both sums of squares run over every morning, and the last morning has no successor.
equivalent:
  swapped-90a027: Flipping every residual's sign changes none of the three measures.
  swapped-0ebb76: The centred residuals are only ever multiplied in pairs.
