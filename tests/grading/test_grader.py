"""The grading function, on real submissions."""

import pytest

from judge.errors import SpecError
from judge.grading.grader import Grader
from judge.submission.program import Submission
from tests.conftest import build_submission

SPEC = """
    format: 1
    file: half.py
    function: half
    limits: {time: 100ms, memory: 64MB}
    cases:
      - {name: secret, args: [7], hidden: true, points: 2}
      - {name: one, args: [1], expect: 0.5}
      - {name: two, args: [2]}
      - {name: three, args: [3]}
      - {name: four, args: [4]}
"""
CORRECT_SOURCE = "def half(x):\n    return x / 2\n"
GENERATED_SPEC = """
    format: 1
    file: half.py
    function: half
    arguments: {{x: array}}
    seed: "{seed}"
    per_learner: {per_learner}
    cases:
      - name: drawn
        generate: {{count: 2, size: 3, args: {{x: {{normal: [0, 1]}}}}}}
"""


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=CORRECT_SOURCE)


def get_failed_verdicts(result):
    return {case.name: case.verdict for case in result.cases if case.verdict != "passed"}


@pytest.mark.parametrize(
    "backend",
    [pytest.param(marker, marks=getattr(pytest.mark, marker)) for marker in ("docker", "native")],
)
@pytest.mark.parametrize(
    ("statement", "verdict", "message_fragment"),
    [
        ("1 / 0", "error", "ZeroDivisionError"),
        ("while True: pass", "timeout", "0.1 s (at half.py, line 3)"),
        ("10 ** 10 ** 8", "timeout", "line 3"),
        ("import ctypes; ctypes.string_at(0)", "error", "crashed or exited (at half.py, line 3)"),
        ("import os; os._exit(0)", "error", "without returning"),
        ("raise SystemExit(0)", "error", "exit"),
        ("half.kept = [bytes(10**6) + b'x' for _ in range(999)]", "memory", "64 MB"),
        ("return half(x)", "error", "RecursionError"),
    ],
)
def test_failure_affects_only_its_case(
    get_grader, make_challenge, backend, statement, verdict, message_fragment
):
    # Page faults take more CPU time under load, so only a timeout case has the short limit.
    spec = SPEC if verdict == "timeout" else SPEC.replace("100ms", "5s")
    challenge = make_challenge(spec, reference=CORRECT_SOURCE)
    source = f"def half(x):\n    if x == 2:\n        {statement}\n    return x / 2\n"
    result = get_grader(backend).grade_submission(challenge, build_submission(challenge, source))
    assert (get_failed_verdicts(result), result.score, result.max_score) == ({"two": verdict}, 5, 6)
    assert message_fragment in result.cases[2].message


@pytest.fixture(scope="module")
def get_grader():
    graders_by_backend = {}
    yield lambda backend: graders_by_backend.setdefault(backend, Grader(backend, jobs=1))
    for grader in graders_by_backend.values():
        grader.close()


def test_remaining_cases_are_skipped_after_three_timeouts(grade, challenge):
    result = grade(challenge, "def half(x):\n    while True: pass\n")
    assert [case.verdict for case in result.cases] == ["skipped", *["timeout"] * 3, "skipped"]
    assert result.reusable


def test_visible_only_omits_hidden_cases(grade, challenge):
    result = grade(challenge, CORRECT_SOURCE, visible_only=True)
    assert (result.status, result.max_score, result.hidden_remaining) == ("passed", 4, 1)


def test_score_cache_does_not_share_output_between_submissions(grade, challenge):
    printing_result = grade(challenge, "def half(x):\n    print('mine')\n    return 0\n")
    silent_result = grade(challenge, "def half(x):\n    return 0\n")
    assert (printing_result.cases[1].detail.output, silent_result.cases[1].detail.output) == (
        "mine\n",
        "",
    )


def test_random_generators_are_deterministic(grade, challenge):
    source = """
        import random, numpy as np
        def half(x):
            return [random.random(), random.Random().random(), np.random.rand(),
                    np.random.default_rng().random(), hash("a")]
    """
    first_actual, second_actual = (
        grade(challenge, source + "\n" * newline_count).cases[1].detail.actual
        for newline_count in range(2)
    )
    assert first_actual == second_actual != ""


def test_empty_submission_is_missing_without_score(grader, challenge):
    result = grader.grade_submission(challenge, Submission("absent", {}))
    assert (result.status, result.score, result.max_score) == ("missing", None, 6)


def test_reference_problems_are_reported_with_line_numbers(grader, make_challenge):
    invalid_challenge = make_challenge(SPEC, reference="def half(x):\n    return x / (x - 3)\n")
    with pytest.raises(SpecError) as error_info:
        grader.get_suite(invalid_challenge)
    locations = [
        (problem.file.rpartition("/")[2], problem.line) for problem in error_info.value.problems
    ]
    assert locations == [("challenge.yaml", 8), ("reference.py", 2)]


def test_missing_package_raises_spec_error(grader, make_challenge):
    challenge = make_challenge(
        SPEC + "    packages: [not_installed_here]\n", reference=CORRECT_SOURCE
    )
    with pytest.raises(SpecError, match=r"challenge.yaml:12: .*pip install not_installed_here"):
        grader.get_suite(challenge)


def test_generated_inputs_depend_on_seed_and_learner(grader, make_challenge):
    def get_generated_inputs(seed, per_learner, learner):
        challenge = make_challenge(
            GENERATED_SPEC.format(seed=seed * 32, per_learner=per_learner), reference=CORRECT_SOURCE
        )
        return [case.inputs[0].tolist() for case in grader.get_suite(challenge, learner).cases]

    shared_inputs = get_generated_inputs("a", "false", "ada")
    assert shared_inputs[0] != shared_inputs[1]
    assert (
        shared_inputs
        == get_generated_inputs("a", "false", "ben")
        != get_generated_inputs("b", "false", "ada")
    )
    assert (
        get_generated_inputs("a", "true", "ada")
        == get_generated_inputs("a", "true", "ada")
        != get_generated_inputs("a", "true", "ben")
    )


def test_cache_key_depends_only_on_files_and_challenge(grader, challenge, make_challenge):
    key = grader.compute_cache_key(challenge, build_submission(challenge, CORRECT_SOURCE, "ada"))
    edited_challenge = make_challenge(SPEC, reference=CORRECT_SOURCE + "# edited\n")
    assert key == grader.compute_cache_key(
        challenge, build_submission(challenge, CORRECT_SOURCE, "ben")
    )
    assert key != grader.compute_cache_key(
        challenge, build_submission(challenge, CORRECT_SOURCE + "\n")
    )
    assert key != grader.compute_cache_key(
        edited_challenge, build_submission(challenge, CORRECT_SOURCE)
    )


def test_grade_all_bounds_prefetch_and_grades_each_task_once(grader, challenge):
    consumed_indices = []

    def generate_tasks():
        for index in range(60):
            consumed_indices.append(index)
            yield challenge, build_submission(challenge, CORRECT_SOURCE, str(index))

    results = grader.grade_all(generate_tasks())
    learners = [next(results)[2].learner]
    assert len(consumed_indices) < 30
    learners += [result.learner for _, _, result in results]
    assert sorted(map(int, learners)) == list(range(60))


@pytest.mark.parametrize(
    ("reference", "names"),
    [
        ("def f(low, high, step=1): return 1", ["low", "high"]),
        ("def f(*bounds): return 1", ["argument 1", "argument 2"]),
    ],
)
def test_input_names_come_from_reference_signature(make_challenge, grade, reference, names):
    spec = "format: 1\nfile: f.py\nfunction: f\ncases: [{name: a, args: [1, 2]}]"
    (case,) = grade(make_challenge(spec, reference=reference), "def f(a, b): return 0").cases
    assert list(case.detail.inputs) == names
