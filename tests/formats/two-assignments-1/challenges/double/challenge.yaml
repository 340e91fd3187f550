format: 1
file: double.py
function: double
cases:
  - {name: three, args: [3], points: 6}
  - {name: zero, args: [0], points: 4, hidden: true}
  - {name: five, args: [5], points: 5}
