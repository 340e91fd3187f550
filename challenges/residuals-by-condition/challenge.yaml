format: 1
title: Split the residuals by condition
position: 4
file: residuals_by_condition.py
function: residuals_by_condition
seed: "fb03cdc438a313c3cc480934caf072f9"
packages: [pandas]
arguments:
  records: dataframe
order: any
keep_inputs: true
cases:
  - name: no bias overall
    args:
      records:
        id: [m1, m2, m3, m4, m5, m6]
        time: [1, 2, 3, 4, 5, 6]
        heater: [high, "off", low, high, "off", low]
        predicted: [10.0, 22.0, 16.0, 11.0, 24.0, 15.0]
        observed: [8.0, 25.0, 17.0, 8.0, 26.0, 14.0]
    hint: Return one row for each setting, with the setting as the index.
  - name: groups of different sizes
    args:
      records:
        id: [m1, m2, m3, m4]
        time: [1, 2, 3, 4]
        heater: [low, low, high, low]
        predicted: [10.0, 14.0, -1.0, 15.0]
        observed: [10.0, 14.0, -3.5, 21.0]
    hint: Divide by each group's own count. A setting that was never used gets no row.
  - name: a single morning
    args:
      records: {id: [m1], time: [1], heater: [eco], predicted: [15.25], observed: [14.5]}
    hint: Take the settings from the data. One morning still gives a DataFrame.
  - name: a month of mornings
    hidden: true
    generate: {using: season, count: 3, size: 30}
    hint: Take absolute values and squares before you average within each group.
  - name: a long record
    hidden: true
    generate: {using: season, count: 2, size: 1000}
    hint: Do not round, and do not add a column to the caller's DataFrame.
