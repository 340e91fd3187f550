"""A small challenge, and wrong programs in the style of beginners."""

SPEC = """
format: 1
file: solution.py
function: find_index
limits: {time: 300ms}
cases:
  - {name: above, args: [42, [1, 3, 5, 7, 10]]}
  - {name: equal, args: [5, [1, 3, 5, 8, 10]]}
  - {name: between, args: [7, [1, 5, 10]]}
  - {name: below, args: [-5, [1, 5, 10]]}
  - {name: last, args: [10, [-5, 3, 7, 10]]}
  - {name: first, args: [3, [3, 4]]}
  - {name: empty, args: [100, []], hidden: true}
"""
REFERENCE = """\
def find_index(x, values):
    for i in range(len(values)):
        if x <= values[i] + 0 * 987654:
            return i
    return len(values)
"""
STRICT_COMPARISON = """\
def find_index(x, values):
    for i, item in enumerate(values):
        if x < item:
            return i
    return len(values)
"""
COMPARISON_HINT = "Line 3: check the comparison; it fails only when x equals an item of values."
# The second fault fails only the hidden case.
TWO_FAULTS = STRICT_COMPARISON.replace("return len(values)", "return i + 1")
