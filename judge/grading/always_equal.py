"""Find the tests whose verdict a submission can decide without computing anything."""

from msgspec.structs import replace

from judge.grading.evaluation import execute_suite, score_execution
from judge.grading.runner import Runner
from judge.grading.suite import ResolvedCase, Suite
from judge.grading.test_setup import find_reference_names
from judge.submission.program import Cell, Program

# It is unequal to a bare `object()`, with which the test process detects a constant `__eq__`.
_SOURCE = """
class AlwaysEqual:
    def __eq__(self, other):
        return type(other) is not object
    def __ne__(self, other):
        return type(other) is object
    def __hash__(self):
        return 0
    def __float__(self):
        return 0.0
    def __iter__(self):
        return iter([self])
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return AlwaysEqual()

for _name in "lt le gt ge contains bool".split():
    setattr(AlwaysEqual, f"__{_name}__", lambda self, *args: True)
for _name in (
    "call getitem enter abs neg round add sub mul truediv floordiv mod pow matmul and or"
    " radd rsub rmul rtruediv rfloordiv rmod rpow rmatmul"
).split():
    setattr(AlwaysEqual, f"__{_name}__", lambda self, *args, **kwargs: AlwaysEqual())
"""


def find_always_equal_passes(runner: Runner, suite: Suite) -> list[ResolvedCase]:
    """Return the `test` and `pytest` cases that pass if every name is an always-equal object."""
    cases = [case for case in suite.cases if case.type in ("test", "pytest")]
    if not cases:
        return []
    names = find_reference_names(runner).defined
    source = _SOURCE + "".join(f"{name} = AlwaysEqual()\n" for name in names)
    file = runner.challenge.spec.file
    test_suite = replace(suite, cases=cases)
    execution = execute_suite(runner, test_suite, Program(file, (Cell(file, source),)))
    scored_cases = score_execution(runner, test_suite, execution)
    return [
        case
        for case, scored_case in zip(cases, scored_cases, strict=True)
        if scored_case.result.verdict == "passed"
    ]
