format: 1
title: Find the spread and the largest errors
position: 6
file: spread_and_tail.py
function: spread_and_tail
seed: "2ab1631e2c26d6483886017a07599384"
arguments:
  ids: any
  observed: array
  predicted: array
  k: any
credit: per-key
keep_inputs: true
cases:
  - name: warm mornings miss by more
    args:
      ids: [mon, tue, wed, thu, fri, sat]
      observed: [8.5, 9, 12, 21, 15, 24]
      predicted: [8, 10, 12, 18, 20, 22]
      k: 2
    expect: {low_mae: 0.5, high_mae: 3.3333333333333335, worst: [[fri, -5], [thu, 3]]}
    hint: Rank the residuals by absolute value, but report each with its sign.
  - name: a prediction at the median
    args:
      ids: [mon, tue, wed, thu, fri]
      observed: [23, -3, 10.5, 2, 12]
      predicted: [30, -1, 4, 3, 9]
      k: 1
    hint: Split at the median prediction. A prediction equal to it belongs to the low half.
  - name: two mornings
    args: {ids: [sat, sun], observed: [19, 11], predicted: [18, 14], k: 2}
    expect: {low_mae: 3, high_mae: 1, worst: [[sun, -3], [sat, 1]]}
    hint: The halves depend on the predictions, not on the order of the rows.
  - name: a month of mornings
    hidden: true
    generate: {using: funnel, count: 3, size: 31}
    hint: Split by the prediction, which you know beforehand, not by the observation.
  - name: a long record
    hidden: true
    generate: {using: funnel, count: 2, size: 1000}
    hint: Return exactly k pairs, the largest absolute value first.
