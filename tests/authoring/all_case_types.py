"""A notebook challenge and a program challenge that together have every case type."""

from tests.grading.notebooks import build_cell, build_markdown, build_notebook

NOTEBOOK_SPEC = """
format: 1
file: lab.ipynb
seed: SECRETseed
packages: [matplotlib]
data: [tables/, {path: holdout.txt, hidden: true}]
parameters: {factor: {integers: [1000, 9999]}}
questions:
  q1: {title: Total, points: 6}
  q2: {title: Double}
  q3: {title: Plot}
  q4: {title: Explain, manual: true, rubric: [{text: SECRET rubric, points: 3}]}
  q5: {title: Simulate}
cases:
  - {name: total, question: q1, variable: total}
  - {name: scaled, question: q1, expression: total / 2, checker: is_close}
  - name: SECRET case
    question: q1
    variable: total
    hidden: true
    inject_data: {tables/values.txt: tables/other.txt}
  - {name: a call, question: q2, function: double, args: [4]}
  - {name: a doctest, question: q2, test: ">>> double(3)\\n6"}
  - {name: a weak test, question: q2, test: assert double(1)}
  - {name: in process, question: q2, test: assert double(2) == 4, in_process: true}
  - name: suite
    question: q2
    pytest: test_lab.py
    tests: {"*SECRET*": {hidden: true}, "test_mixed[[]987654[]]": {hidden: true}}
  - {name: plot, question: q3, drawn: true}
  - {name: draws, question: q5, variable: draws, statistical: {method: sample, runs: 2}}
"""
REFERENCE_CELLS = [
    build_cell(
        """
        import judge
        import matplotlib.pyplot as plt
        import numpy as np
        factor = 1
        values = np.loadtxt("tables/values.txt")
        """,
        outputs=[{"output_type": "stream", "name": "stdout", "text": "SECRET output"}],
    ),
    build_cell("total = factor * values.sum()  # SOLUTION", "q1"),
    build_cell(
        """
        def double(x):
            ### BEGIN SOLUTION
            return x * 2  # SECRET
            ### END SOLUTION
        """,
        "q2",
    ),
    build_cell("plt.plot(values)  # SOLUTION", "q3"),
    build_markdown("SECRET answer", "q4", answer=True),
    build_cell("draws = np.random.rand(200)  # SOLUTION", "q5"),
]
NOTEBOOK_FILES = {
    "reference.ipynb": build_notebook(*REFERENCE_CELLS),
    "lesson.md": "# Lab\n\nMultiply by {{ factor }}.\n",
    "tables/values.txt": "1\n2\n6\n",
    "tables/other.txt": "# SECRET\n5\n7\n",
    "holdout.txt": "SECRET",
    "fixtures": """
        LIMIT = 1e-6
        def SECRET_generator(rng, size): ...
        def is_close(actual, expected): return bool(abs(actual - expected) < LIMIT)
    """,
    "conftest": """
        import pytest
        @pytest.fixture
        def five(): return 5
        @pytest.fixture
        def private(): return "SECRET"
    """,
    "test_lab": """
        import unittest
        import pytest
        from lab import double
        EXPECTED = "SECRETSECRET"  # SECRET comment
        def test_five(five): assert double(five) == 10
        def test_SECRET(private): assert double(private) == EXPECTED
        @pytest.mark.parametrize("x", [1, 987654])
        def test_mixed(x): assert double(x) == x + x
        class TestMore(unittest.TestCase):
            def setUp(self): self.value = 7
            def get_text(self): return "SECRET"
            def test_seven(self): self.assertEqual(double(self.value), 14)
            def test_SECRET_text(self): self.assertEqual(double(self.get_text()), EXPECTED)
    """,
}
PROGRAM_SPEC = """
format: 1
file: add.py
cases:
  - {name: two numbers, stdin: "3 4"}
  - {name: a file, stdin: !file many.txt, writes: {sum.txt: true}}
  - {name: SECRET, stdin: "987654 1", hidden: true}
"""
PROGRAM_SOURCE = """
if __name__ == "__main__":
    first, *others = map(int, input().split())
    print(first + sum(others))
    open("sum.txt", "w").write(str(first))
"""
PROGRAM_FILES = {"reference": PROGRAM_SOURCE, "many.txt": "1 " * 3000}
