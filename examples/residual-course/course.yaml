# Three weeks on residuals, from the installed challenges. Copy this directory and set the dates.
# The learners and staff are invented. docs/course-yaml.md describes every key.
format: 1
title: Reading residuals
timezone: America/New_York
roster: roster.csv
slip_days: 2

staff:
  tomas: {name: Tomas Vega, role: grader, sections: [Tuesday]}
  yuki: {name: Yuki Sato, role: grader, sections: [Thursday]}

categories:
  homework: {weight: 60, drop_lowest: 1}
  exam: {weight: 40}
letter_grades: {A: 90, B: 80, C: 70, D: 60, F: 0}

defaults:
  grace: 5m
  penalty: {per_day: 10%}

assignments:
  hw1:
    title: Computing residuals
    category: homework
    challenges: [residuals, residual-summary, aligned-residuals]
    opens: 2027-02-01 09:00
    deadline: 2027-02-07 23:59
    closes: 2027-02-11 23:59
  hw2:
    title: Patterns in residuals
    category: homework
    challenges: [residuals-by-condition, residuals-in-time, spread-and-tail, several-outputs]
    opens: 2027-02-08 09:00
    deadline: 2027-02-14 23:59
    closes: 2027-02-18 23:59
    sections:
      Thursday: {deadline: 2027-02-16 23:59, closes: 2027-02-20 23:59}
  hw3:
    title: Judging a model
    category: homework
    challenges: [baseline-against-candidate, variance-decomposition, qq-points, out-of-fold]
    opens: 2027-02-15 09:00
    deadline: 2027-02-21 23:59
    closes: 2027-02-25 23:59
    cooldown: 10m
  exam:
    title: Final exam
    category: exam
    challenges: [fit-through-origin, diagnostic-figure]
    opens: 2027-02-19 09:00
    deadline: 2027-02-19 21:00
    duration: 90m
    extra_time: {farah: 50%}
    max_attempts: 3
