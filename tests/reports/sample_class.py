"""An invented class in a real gradebook, built from literal results without running code."""

from judge.course.model import Attempt, Submitter
from judge.lms.rosters import match_roster
from judge.results import CaseDetail, CaseResult, Diagnosis, Result, Versions
from judge.services.grades import compute_class_grades
from judge.spec.loader import build_challenge

SPEC = b"""\
format: 1
title: Double it
file: double.py
function: double
cases:
  - {name: small, args: [1], expect: 2}
  - {name: zero, args: [0], expect: 0}
  - {name: secret, args: [7351], expect: 14702, hidden: true, points: 2}
"""
CORRECT_SOURCE = "def double(x):\n    return 2 * x\n"
SIGN_ERROR_SOURCE = "def double(x):\n    return -2 * x\n"
VERSIONS = Versions("0", "digest", {}, "none")

ORIGINAL_SOURCE = """\
def double(x):
    total, steps = 0, []
    for index in range(2):
        if isinstance(x, (list, tuple)) and len(x) > 0:
            steps.append([item * 1.0 for item in x if item is not None])
        elif x < 0:
            total -= abs(x)
        else:
            total += x
        while steps and not steps[-1]:
            steps.pop()
    assert len(steps) <= 2, "too many"
    return sum(map(sum, steps)) if steps else total
"""
RENAMED_SOURCE = "# All my own work.\nimport math\n\n" + ORIGINAL_SOURCE.replace(
    "total", "acc"
).replace("steps", "history").replace("too many", "oops").replace(" = ", "=")


def build_double_challenge(directory, **files):
    return build_challenge(directory / "double", {"challenge.yaml": SPEC, **files})


def build_passed_result(learner):
    cases = (
        CaseResult("small", False, "passed", 1, 1),
        CaseResult("zero", False, "passed", 1, 1),
        CaseResult("secret", True, "passed", 2, 2),
    )
    return Result(learner, "double", "passed", 4, 4, cases, file="double.py")


def build_sign_error_result(learner, output=""):
    def build_wrong_case(name, hidden, max_points, argument):
        detail = CaseDetail({"x": str(argument)}, str(2 * argument), str(-2 * argument), output)
        return CaseResult(
            name, hidden, "wrong", 0, max_points, f"Expected {2 * argument}.", detail=detail
        )

    zero_case = CaseResult("zero", False, "passed", 1, 1)
    cases = (
        build_wrong_case("small", False, 1, 1),
        zero_case,
        build_wrong_case("secret", True, 2, 7351),
    )
    diagnoses = (Diagnosis("sign", "The sign is flipped."),)
    return Result(
        learner, "double", "failed", 1, 4, cases, diagnoses, file="double.py", behaviour="b"
    )


def build_ungraded_result(learner):
    return Result(learner, "double", "ungraded", None, 4, notes=("The sandbox broke.",))


def add_graded_attempt(
    gradebook,
    learner,
    build_result=build_passed_result,
    source=CORRECT_SOURCE,
    prefix="",
    file_name="double.py",
):
    submitter = Submitter(learner) if isinstance(learner, str) else learner
    attempt = Attempt(
        submitter.id, challenges=("double",), prefixes={file_name: prefix} if prefix else {}
    )
    attempt = gradebook.add_attempt(submitter, attempt, {file_name: source.encode()})
    gradebook.add_result(attempt.id, build_result(submitter.id), f"key {attempt.id}", VERSIONS)


def build_class_grades(gradebook, directory, roster=None, unassigned_files=()):
    roster_match = match_roster(roster, gradebook.get_submitters().values()) if roster else None
    return compute_class_grades(
        gradebook,
        [build_double_challenge(directory)],
        roster_match,
        unassigned_files=unassigned_files,
    )
