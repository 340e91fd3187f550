format: 1
file: triple.py
function: triple
cases:
  - {name: three, args: [3], points: 6}
  - {name: zero, args: [0], points: 4, hidden: true}
