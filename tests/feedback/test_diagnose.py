import random

import pytest
from msgspec.structs import replace

from benchmarks.diagnosis import classify_diagnoses, grade_wrong_solutions
from judge.comparison.criteria import Criteria
from judge.errors import SandboxError
from judge.feedback.authored_mistakes import Mistake
from judge.feedback.diagnose import diagnose_outcomes
from judge.feedback.evidence import CaseExpectation, CaseOutcome, ProgramOutcomes, SuiteExpectations
from judge.feedback.messages import BUILT_IN_IDS
from judge.feedback.redact import for_learner
from judge.grading import diagnosis_service
from judge.grading.mistakes import freeze_mistakes
from judge.grading.probes import probe_function
from judge.results import Diagnosis
from judge.spec.model import Tolerance
from sandbox.wire import codec
from tests.comparison.test_properties import generate_valid_value

SPEC = """
format: 1
file: f.py
function: f
seed: "1"
arguments: {a: array, b: array}
cases:
  - {name: one, args: [[1, 2], [2, 6]]}
  - {name: two, args: [[5, 1, 9], [1, 2, 3]]}
  - {name: three, args: [[7], [3]]}
  - name: drawn
    hidden: true
    generate: {args: {a: {normal: [5, 2]}, b: {normal: [5, 2]}}, count: 3, size: 40}
"""


def build_solution(bias_source="(a - b).mean()", max_source="a.max()", docstring=""):
    body = f'{{"gap": {bias_source}, "top": {max_source}}}'
    return f'"""{docstring}"""\ndef f(a, b):\n    return {body}\n'


MISTAKES = {
    "mistakes/backwards.py": build_solution(
        bias_source="(b - a).mean()", docstring="Subtract b\n    from a."
    ),
    "mistakes/lowest.py": build_solution(max_source="a.min()", docstring="That is the lowest."),
    "mistakes/late.py": build_solution(max_source="a[:9].max()", docstring="Look at them all."),
    "mistakes/broken.py": "def g(): pass",
    "mistakes/crash.py": '"""Define y."""\ndef f(a, b): return y',
    "mistakes/shows.py": '"""Return it."""\ndef f(a, b): print(a)',
}


@pytest.fixture(scope="module")
def challenge(make_challenge):
    return make_challenge(SPEC, reference=build_solution(), **MISTAKES)


def get_diagnosis_ids(result):
    assert result.status == "failed"
    return [diagnosis.id for diagnosis in result.diagnoses]


def test_built_in_diagnoses_match_expected_ids(grader):
    observed_ids = set()
    challenge_names = (
        "residuals",
        "residual-summary",
        "aligned-residuals",
        "variance-decomposition",
    )
    for name, entry, result in grade_wrong_solutions(
        grader, built_in=True, challenge_names=challenge_names
    ):
        assert classify_diagnoses(entry, result) in ("correctly diagnosed", "undiagnosed"), (
            name,
            entry,
        )
        assert set(get_diagnosis_ids(result)) == set(entry.get("expected_ids", ())) & set(
            BUILT_IN_IDS
        ), (name, entry)
        observed_ids.update(get_diagnosis_ids(result))
    assert observed_ids == set(BUILT_IN_IDS)


@pytest.mark.parametrize(
    ("source", "expected_ids"),
    [
        (build_solution(bias_source="b.mean() - a.mean()"), ["backwards"]),
        (
            build_solution(bias_source="b.mean() - a.mean()", max_source="min(a)"),
            ["backwards", "lowest"],
        ),
        (build_solution(bias_source="sum(a - b)", max_source="min(a)"), ["lowest", "scale"]),
        (build_solution(bias_source="sum(b - a)"), ["sign", "scale"]),
        (build_solution(bias_source="sum(a - b)", max_source="len(a) + 0.5"), ["scale"]),
        (build_solution(max_source="0"), ["constant"]),
        (build_solution(max_source="min(a) if len(a) < 9 else -1"), []),
        ("def f(a, b): return y", ["crash"]),
        ("def f(a, b): return np.mean(a)", []),
        ("def f(a, b): print(1)", ["shows"]),
        ("def f(a, b): a + b", ["constant"]),
        ("def f(a, b): pass", ["not-implemented"]),
    ],
)
def test_authored_mistakes_match_per_field(challenge, grade, source, expected_ids):
    assert get_diagnosis_ids(grade(challenge, source)) == expected_ids


@pytest.mark.parametrize(
    ("default_source", "expected_ids"),
    [("0.0", ["lets-through"]), ("ValueError('empty')", []), ("'It is empty'", [])],
)
def test_returned_error_does_not_match_ignored_error(
    make_challenge, grade, default_source, expected_ids
):
    spec = """
    format: 1
    file: f.py
    function: f
    cases:
      - {name: some, args: [[1, 2]], expect: 2}
      - {name: none, args: [[]], raises: ValueError}
    """
    mistake = {"mistakes/lets-through.py": '"""Check."""\ndef f(a): return max(a, default=-1)'}
    source = f"def f(a): return max(a, default={default_source})"
    assert get_diagnosis_ids(grade(make_challenge(spec, **mistake), source)) == expected_ids


def test_return_inside_loop_is_diagnosed_as_shape(make_challenge, grade):
    challenge = make_challenge(SPEC, reference="def f(a, b): return a - b")
    (diagnosis,) = grade(challenge, "def f(a, b): return [a[0] - b[0]]").diagnoses
    assert diagnosis == Diagnosis(
        "shape", "Your answer always has just one item. Is the return inside the loop?"
    )


def test_per_learner_inputs_give_same_diagnoses(make_challenge, grade):
    per_learner_challenge = make_challenge(
        SPEC + "per_learner: true", reference=build_solution(), **MISTAKES
    )
    assert get_diagnosis_ids(
        grade(
            per_learner_challenge,
            build_solution(bias_source="b.mean() - a.mean()", max_source="min(a)"),
        )
    ) == [
        "backwards",
        "lowest",
    ]
    assert get_diagnosis_ids(
        grade(per_learner_challenge, build_solution(max_source="max(a[:9])"))
    ) == ["late"]  # only generated cases detect it
    assert get_diagnosis_ids(grade(per_learner_challenge, "def f(a, b): return y")) == ["crash"]


def test_mistake_docstring_is_diagnosis_message(challenge, grade):
    result = grade(challenge, build_solution(bias_source="(b - a).mean()"))
    assert result.diagnoses == (Diagnosis("backwards", "Subtract b from a."),)


def test_indistinguishable_mistakes_are_not_reported(make_challenge, grade):
    duplicate_mistakes = {
        f"mistakes/{name}.py": build_solution(max_source="a.min()") for name in ("one", "other")
    }
    challenge = make_challenge(SPEC, reference=build_solution(), **duplicate_mistakes)
    assert get_diagnosis_ids(grade(challenge, build_solution(max_source="min(a)"))) == []


def test_handout_diagnoses_from_visible_cases(challenge, grader, grade):
    frozen_files = freeze_mistakes(grader.get_runner(challenge), grader.get_suite(challenge))
    (data,) = frozen_files.values()
    assert b"drawn" not in data
    assert b"Look at them all" not in data
    files = {name: text for name, text in challenge.files.items() if "mistakes/" not in name}
    handout = replace(challenge, files=files | frozen_files, digest="handout")
    result = grade(handout, build_solution("(b - a).mean()", "min(a)"), visible_only=True)
    assert get_diagnosis_ids(result) == ["backwards", "lowest"]
    corrupt_handout = replace(
        challenge, files=files | dict.fromkeys(frozen_files, b"{"), digest="damaged"
    )
    assert get_diagnosis_ids(grade(corrupt_handout, build_solution("(b - a).mean()"))) == ["sign"]


def test_hidden_inputs_do_not_leak_through_key_or_factor(make_challenge, grade):
    spec = SPEC.replace("{name:", "{hidden: true, name:").replace("[1, 2], [2, 6]", "[4321], [2]")
    challenge = make_challenge(spec, reference=build_solution())
    source_prefix = "kept = []\ndef f(a, b):\n    kept.append(a[0])\n    return "
    factor_result = grade(
        challenge, source_prefix + "{'gap': (a - b).mean() * kept[0], 'top': a.max()}"
    )
    key_result = grade(
        challenge, source_prefix + "{'gap': (a - b).mean(), 'top': a.max(), kept[0]: 0}"
    )
    assert (get_diagnosis_ids(factor_result), get_diagnosis_ids(key_result)) == (
        ["scale"],
        ["keys"],
    )
    assert "4321" in repr(key_result)
    assert "4321" not in repr([for_learner(factor_result), for_learner(key_result)])


def test_swapped_arguments_are_distinguished_from_other_errors(make_challenge, grade):
    challenge = make_challenge(
        """
        format: 1
        file: f.py
        function: f
        cases:
          - {name: one, args: {items: [1, 2, 3], n: 1}, expect: [1]}
          - {name: two, args: {items: [4, 5], n: 2}, expect: [4, 5]}
        """
    )
    swapped_result = grade(challenge, "def f(n, items): return items[:n]")
    assert "items and n are swapped" in swapped_result.diagnoses[0].message
    assert get_diagnosis_ids(grade(challenge, "def f(items, n): return items + n")) == []


def test_cached_value_is_distinguished_from_constant(challenge, grade):
    caching_source = (
        "def f(a, b, c={}): return c.setdefault(0, {'gap': (a - b).mean(), 'top': a.max()})"
    )
    assert get_diagnosis_ids(grade(challenge, build_solution("-2.5", "2.0"))) == ["constant"]
    assert get_diagnosis_ids(grade(challenge, caching_source)) == ["keeps-state"]


def test_equal_failure_signatures_are_probed_once(challenge, grade, monkeypatch):
    probe_calls = []
    probe = probe_function
    monkeypatch.setattr(
        diagnosis_service, "probe_function", lambda *args: probe_calls.append(1) or probe(*args)
    )
    for max_source in ("a.max() + 77", "77 + max(a)", "sorted(a)[-1] + 77"):
        assert get_diagnosis_ids(grade(challenge, build_solution(max_source=max_source))) == []
    assert len(probe_calls) == 1


def test_diagnosis_error_preserves_score(challenge, grade, monkeypatch):
    def raise_sandbox_error(*_):
        raise SandboxError("gone")

    monkeypatch.delenv("JUDGE_DEBUG")
    monkeypatch.setattr(diagnosis_service, "probe_function", raise_sandbox_error)
    result = grade(challenge, build_solution(max_source="a.max() + (len(a) == 2)"))
    assert (result.status, result.score) == ("failed", 5)


def test_random_formulas_get_no_diagnosis(challenge, grade):
    rng = random.Random(0)
    terms = ["a.mean()", "b.min()", "a.std()", "(a * b).mean()", "b[0]", "abs(a - b).sum()"]
    for _ in range(40):
        left_term, right_term = rng.sample(terms, 2)
        bias_source = f"{left_term} {rng.choice('+-*')} {right_term} + {rng.choice([0, 1, 0.001])}"
        assert get_diagnosis_ids(grade(challenge, build_solution(bias_source=bias_source))) == [], (
            bias_source
        )


def test_few_small_cases_give_no_false_diagnosis(challenge, grade):
    """On small integer inputs, many wrong formulas give integers near the expected value."""
    for bias_source in (
        "sorted(a - b)[len(a) // 2]",
        "max(a - b)",
        "a[0] - b[0]",
        "(a - b)[-1] // 2",
    ):
        assert (
            get_diagnosis_ids(
                grade(challenge, build_solution(bias_source=bias_source), visible_only=True)
            )
            == []
        ), bias_source


def test_diagnosis_accepts_arbitrary_return_values():
    rng = random.Random(0)

    def mutate_value(value):
        """Return `value` with a random part replaced."""
        if isinstance(value, dict) and rng.random() < 0.8:
            return {key: mutate_value(item) for key, item in value.items()}
        if isinstance(value, tuple) and rng.random() < 0.8:
            return tuple(map(mutate_value, value))
        return value if rng.random() < 0.5 else generate_valid_value(rng, 2)

    def round_trip_value(value):
        return codec.decode(codec.encode(value, lambda array: array.tolist()))

    value_generators = [
        lambda: generate_valid_value(rng, 2),
        lambda: rng.choice([0, 1, 2.5, -1e308, 1e-300, 10**400]),
        lambda: {
            "a": generate_valid_value(rng, 1),
            "b": (rng.random(), generate_valid_value(rng, 1)),
        },
        lambda: {rng.random(): {"a": rng.random()} for _ in range(rng.randrange(3))},
    ]
    observed_ids = set()
    for _ in range(700):
        generate_value, criteria = (
            rng.choice(value_generators),
            Criteria(Tolerance(), 1e-12, rng.random() < 0.3),
        )
        expected = [round_trip_value(generate_value()) for _ in range(rng.randint(1, 4))]
        expectations = SuiteExpectations(
            [
                CaseExpectation(
                    "f", [generate_valid_value(rng, 1)].copy, value, criteria, False, True
                )
                for value in expected
            ]
        )
        program, mistake_program = (
            ProgramOutcomes(
                expectations,
                [CaseOutcome("wrong", round_trip_value(mutate_value(value))) for value in expected],
            )
            for _ in range(2)
        )
        diagnoses = diagnose_outcomes(
            program, [Mistake(Diagnosis("x", ""), mistake_program)], lambda _: None
        )
        observed_ids.update(diagnosis.id for diagnosis in diagnoses)
    assert {"x", "shape", "keys"} <= observed_ids
