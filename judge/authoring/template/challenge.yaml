format: 1
title: Find the spread
file: $function.py
function: $function
seed: "$seed"
arguments:
  values: array
cases:
  - name: three readings
    args: {values: [3, 10, 4]}
    expect: 7
  - name: one reading
    args: {values: [5]}
    hint: A single reading is both the largest and the smallest.
  - name: many readings
    hidden: true
    generate: {args: {values: {normal: [0, 10]}}, count: 3, size: 100}
