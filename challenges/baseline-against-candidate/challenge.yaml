format: 1
title: Compare a candidate with the baseline
position: 8
file: baseline_against_candidate.py
function: baseline_against_candidate
seed: "cd4a8131b9ae36c45a7f33d0c5d022a2"
packages: [pandas]
arguments:
  groups: any
  observed: array
  baseline: array
  candidate: array
keep_inputs: true
cases:
  - name: better overall but worse in frost
    args:
      groups: [mild, mild, frost, mild, frost, mild]
      observed: [15, 16, -2, 14, -4, 17]
      baseline: [13, 18, -2, 12, -3, 15]
      candidate: [15, 16, 0, 13, -1, 16]
    expect:
      mild: {count: 4, baseline_mae: 2, candidate_mae: 0.5, worse: 0}
      frost: {count: 2, baseline_mae: 0.5, candidate_mae: 2.5, worse: 2}
    hint: Keep every morning, including those that the baseline got exactly right.
  - name: an equal miss is not worse
    args:
      groups: [mild, mild, mild]
      observed: [10, 12, 14]
      baseline: [11, 12, 13]
      candidate: [9, 12, 17]
    expect:
      mild: {count: 3, baseline_mae: 0.6666666666666666, candidate_mae: 1.3333333333333333, worse: 1}
    hint: Compare the two absolute errors, and count only those that are strictly larger.
  - name: a single morning
    args: {groups: [fog], observed: [6], baseline: [7], candidate: [3.5]}
    expect:
      fog: {count: 1, baseline_mae: 1, candidate_mae: 2.5, worse: 1}
    hint: Take the groups from the data.
  - name: a month of mornings
    hidden: true
    generate: {using: season, count: 3, size: 30}
    hint: Both models are measured against the observations, on the same mornings.
  - name: a long record
    hidden: true
    generate: {using: season, count: 2, size: 1000}
    hint: Divide by each group's own count, and do not round.
