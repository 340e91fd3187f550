format: 1
title: Match by ID before subtracting
position: 3
file: aligned_residuals.py
function: aligned_residuals
seed: "6d96dde3627b7164d8e59d0613e05efd"
arguments:
  observed_ids: any
  observed: array
  predicted_ids: any
  predicted: array
keep_inputs: true
cases:
  - name: two logs in different orders
    args:
      observed_ids: [mon, tue, wed]
      observed: [9, 15, 21]
      predicted_ids: [wed, mon, tue]
      predicted: [20, 10, 12]
    expect: {mon: -1, tue: 3, wed: 1}
    hint: Look up each prediction by its ID, not by its position.
  - name: already in the same order
    args: {observed_ids: [sat, sun], observed: [12, 16], predicted_ids: [sat, sun], predicted: [10, 18]}
    expect: {sat: 2, sun: -2}
    hint: Return a dict from each ID to observed minus predicted.
  - name: a single frosty morning
    args: {observed_ids: [fri], observed: [-3.5], predicted_ids: [fri], predicted: [-1]}
    expect: {fri: -2.5}
    hint: One morning gives a dict with one entry.
  - name: an observation with no prediction
    args: {observed_ids: [mon, tue], observed: [9, 15], predicted_ids: [mon], predicted: [10]}
    raises: ValueError
    points: 0.5
    hint: Compare the two sets of IDs before you look anything up.
  - name: an observation logged twice
    args:
      observed_ids: [mon, tue, mon]
      observed: [9, 15, 11]
      predicted_ids: [mon, tue]
      predicted: [10, 12]
    raises: ValueError
    points: 0.5
    hint: A dict silently keeps the last of a repeated key, so check for repeats first.
  - name: a shuffled month
    hidden: true
    generate: {using: shuffled, count: 2, size: 30}
    hint: Neither log is sorted. Each value must stay with its own ID.
  - name: a long shuffled record
    hidden: true
    generate: {using: shuffled, count: 2, size: 1000}
    hint: Keep the IDs exactly as given, and do not round.
  - name: a prediction with no observation
    hidden: true
    generate: {using: extra_prediction, size: 12}
    raises: ValueError
    points: 0.5
    hint: An ID may be missing from either side.
  - name: equally long logs of different mornings
    hidden: true
    generate: {using: different_mornings, size: 12}
    raises: ValueError
    points: 0.5
    hint: Equal lengths do not mean equal IDs.
  - name: a prediction logged twice
    hidden: true
    generate: {using: repeated_prediction, size: 12}
    raises: ValueError
    points: 0.5
    hint: An ID may repeat on either side.
  - name: the same morning twice in both logs
    hidden: true
    generate: {using: repeated_in_both, size: 12}
    raises: ValueError
    points: 0.5
    hint: A repeat is an error even when both logs have it.
