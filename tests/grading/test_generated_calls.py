"""`generate.calls`: operations on an instance with drawn arguments, or a drawn sequence of them."""

import pytest

from judge.errors import SpecError

HEADER = "format: 1\nfile: stack.py\nfunction: Stack\ncases:\n"
REFERENCE = """
class Stack:
    def __init__(self, items): self.items = list(items)
    def push(self, item): self.items.append(item)
    def pop(self): return self.items.pop()
"""
QUEUE = REFERENCE.replace(".pop()", ".pop(0)")
FIXTURES = """
def generate_operations(rng, size):
    pushes = [{"call": "push", "args": [item]} for item in rng.permutation(size)]
    pops = [{"call": "pop"}] * size + [{"call": "pop", "raises": "IndexError"}]
    return {"args": [[]], "calls": pushes + pops}

def generate_invalid(rng, size):
    return {"args": [[]], "calls": [{"method": "pop"}]}
"""


def test_call_arguments_are_drawn_for_each_case(make_challenge, grade):
    spec = """
  - name: drawn
    generate:
      count: 2
      args: {items: {integers: [0, 9]}}
      calls:
        - {call: push, args: [{integers: [100, 99999], shape: []}]}
        - {call: push, args: [{copy: items}]}
        - {call: pop}
"""
    challenge = make_challenge(HEADER + spec, reference=REFERENCE)
    assert grade(challenge, REFERENCE).score == 2
    first_inputs, second_inputs = (case.detail.inputs for case in grade(challenge, QUEUE).cases)
    assert first_inputs["1. push()"] != second_inputs["1. push()"]
    assert first_inputs["2. push()"] == first_inputs["items"]


def test_generator_returns_the_operations(make_challenge, grade):
    spec = HEADER + "- {name: a, hidden: true, generate: {using: generate_operations, calls: true}}"
    challenge = make_challenge(spec, reference=REFERENCE, fixtures=FIXTURES)
    assert grade(challenge, REFERENCE).score == 1
    assert grade(challenge, QUEUE).score == 0
    assert grade(challenge, REFERENCE.replace(".pop()", ".pop() if self.items else 0")).score == 0
    spec = spec.replace("generate_operations", "generate_invalid")
    with pytest.raises(SpecError, match=r"yaml:5: .* invalid calls: .*`method`"):
        grade(make_challenge(spec, reference=REFERENCE, fixtures=FIXTURES), REFERENCE)
