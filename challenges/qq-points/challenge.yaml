format: 1
title: Compute the points of a Q-Q plot
position: 11
file: qq_points.py
function: qq_points
seed: "647a53a6fbb49cba80f42eb6eb0b73b3"
packages: [scipy]
arguments:
  residuals: array
keep_inputs: true
cases:
  - name: five mornings
    args: {residuals: [3, -1, 1, 0, -2]}
    hint: Return the normal quantiles first and the sorted residuals second.
  - name: repeated residuals
    args: {residuals: [0, 6, 0]}
    hint: Equal residuals each keep a point of their own.
  - name: two mornings
    args: {residuals: [2, -2]}
    hint: The first and last positions have a formula of their own.
  - name: a single morning
    args: {residuals: [1.5]}
    expect: [[0], [1.5]]
    hint: A single residual has position 0.5, whose normal quantile is 0.
  - name: normal residuals
    hidden: true
    generate: {using: normal, count: 3, size: 30}
    hint: Use the standard normal distribution, and leave the residuals in their own units.
  - name: heavy tails
    hidden: true
    generate: {using: heavy_tails, count: 3, size: 1000}
    hint: Sort a copy of the residuals, by signed value.
