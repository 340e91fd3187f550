import pytest

from judge.authoring.publish import publish_handout
from judge.errors import InputError, SpecError
from judge.lessons.worked_example import RenderedStep, build_worked_example, format_rounded
from judge.spec.loader import load_challenge
from tests.challenges.shipped import load_shipped_challenge
from tests.lessons.example import FILES, SPEC, make_lesson_challenge


def test_default_example_is_first_visible_case(make_challenge, grader):
    worked_example = build_worked_example(make_lesson_challenge(make_challenge), grader)
    assert (worked_example.example, worked_example.examples, worked_example.result) == (
        "first",
        ["first", "second"],
        "9.0",
    )
    rows = [["1", "3"], ["2", "6"]]
    assert worked_example.steps == [
        RenderedStep("Scale and add.", ["Length (m)", "scaled"], rows, [("Total", "9 m")])
    ]
    assert [(field.name, field.text) for field in worked_example.fields] == [
        ("lengths", "1, 2"),
        ("times", "3"),
    ]


def test_hidden_case_is_rejected_as_example(make_challenge, grader):
    with pytest.raises(InputError, match="Unknown example 'secret'"):
        build_worked_example(make_lesson_challenge(make_challenge), grader, "secret")


def test_custom_values_are_rounded_only_for_display(make_challenge, grader):
    worked_example = build_worked_example(
        make_lesson_challenge(make_challenge),
        grader,
        field_texts={"lengths": "0.33333m; 0.33333 m"},
    )
    assert worked_example.steps[0].rows == [["0.3333", "1"]] * 2
    assert worked_example.values["total"] == pytest.approx(1.99998, rel=1e-12)


def test_rows_align_ids_with_values(grader):
    field_texts = {
        "observed_ids": "b a",
        "observed": "5 7",
        "predicted_ids": "a b",
        "predicted": "1 2",
    }
    rows = (
        build_worked_example(
            load_shipped_challenge("aligned-residuals"), grader, field_texts=field_texts
        )
        .steps[-1]
        .rows
    )
    assert rows == [["b", "5", "2", "3"], ["a", "7", "1", "6"]]


def test_rounding_error_is_shown_as_zero(grader):
    field_texts = {"observed": "0.3 0.1", "predicted": "0.2 0.2"}
    worked_example = build_worked_example(
        load_shipped_challenge("residual-summary"), grader, field_texts=field_texts
    )
    assert worked_example.values["bias"] != 0
    assert worked_example.steps[0].scalars == [("Bias", "0 °C")]


def test_perfect_fit_has_zero_residuals(grader):
    field_texts = {"x": "1 2 3 4 5 6", "y": "2 4 6 8 10 12", "folds": "1 2 3 1 2 3"}
    last_step = build_worked_example(
        load_shipped_challenge("out-of-fold"), grader, field_texts=field_texts
    ).steps[-1]
    assert [row[-1] for row in last_step.rows] == ["0"] * 6
    assert last_step.scalars == [("Out-of-fold RMSE", "0 °C")]


def test_error_difference_from_rounding_is_labelled(grader):
    field_texts = {"groups": "a", "observed": "0.3", "baseline": "0.1", "candidate": "0.5"}
    rows = (
        build_worked_example(
            load_shipped_challenge("baseline-against-candidate"), grader, field_texts=field_texts
        )
        .steps[1]
        .rows
    )
    assert rows == [["1", "a", "0.2", "0.2", "by rounding error"]]


@pytest.mark.parametrize(
    ("value", "text"),
    [(12**0.5, "3.4641"), (100.0, "100"), (-0.0, "0"), (0.000123456, "0.0001235"), (None, "")],
)
def test_format_rounded_limits_precision(value, text):
    assert format_rounded(value) == text


@pytest.mark.parametrize(
    ("name", "field_texts", "reason"),
    [
        ("residuals", {"observed": "1 2", "predicted": "1"}, "2 values, but predicted has 1 value"),
        ("residuals", {"observed": "1 2"}, "the example's predicted has 3 values"),
        ("residuals", {"observed": "1 two 3"}, "observed: 'two' is not a number"),
        ("residuals", {"obsreved": "1"}, "did you mean 'observed'"),
        ("aligned-residuals", {"observed_ids": "mon mon tue"}, "the ID mon repeats"),
        ("variance-decomposition", {"observed": "4 4 4"}, "not all the same"),
        ("fit-through-origin", {"x": "0 0 0"}, "must not be zero"),
        ("spread-and-tail", {"k": "1.5"}, "integer from 1 to 6"),
        ("spread-and-tail", {"ids": "a a b c d e"}, "an ID repeats"),
        (
            "residuals-in-time",
            {"times": "1 2", "observed": "10.1 20.1", "predicted": "10 20"},
            "all the same",
        ),
        ("several-outputs", {"costs": "-1 1"}, "cannot be negative"),
        ("several-outputs", {"costs": "1"}, "give two costs"),
        ("out-of-fold", {"folds": "1 1 1 1"}, "two different x outside fold 1"),
    ],
)
def test_invalid_values_raise_single_line_error(grader, name, field_texts, reason):
    with pytest.raises(InputError, match=reason) as error_info:
        build_worked_example(load_shipped_challenge(name), grader, field_texts=field_texts)
    assert "\n" not in str(error_info.value)


def test_without_steps_the_arguments_and_the_result_are_shown(make_challenge, grader):
    challenge = make_challenge(SPEC, reference=FILES["reference.py"])
    worked_example = build_worked_example(challenge, grader)
    assert worked_example.steps[0].scalars == [("lengths", "[1, 2]"), ("times", "3")]
    assert (worked_example.result, worked_example.fields) == ("9.0", [])
    with pytest.raises(InputError, match="no step code"):
        build_worked_example(challenge, grader, field_texts={"times": "2"})


def test_step_code_runs_in_the_sandbox(make_challenge, grader, tmp_path):
    if grader.backend_name == "none":
        pytest.skip("no sandbox works here")
    target_path = tmp_path / "written"
    write_expression = f"open({str(target_path)!r}, 'w') and lengths"
    with pytest.raises(SpecError, match=r"steps\.py:3: steps failed"):
        build_worked_example(
            make_lesson_challenge(make_challenge, "steps.py", "lengths * times", write_expression),
            grader,
        )
    assert not target_path.exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("teaching.yaml", "scaled, total]", "scaled, totl]", ":6: unknown value 'totl'; did you"),
        ("teaching.yaml", "[lengths, scaled]}", "[lengths, total]}", ":8: total is not a list"),
        ("steps.py", '"scaled": scaled', '"scaled": [1, 2, 3]', "lengths, scaled differ in length"),
        ("steps.py", "return {", "return 1, {", "must return a dict"),
        ("steps.py", "def steps", "def other", "steps"),
    ],
)
def test_invalid_steps_raise_spec_error(make_challenge, grader, file, old, new, message):
    with pytest.raises(SpecError, match=message):
        build_worked_example(make_lesson_challenge(make_challenge, file, old, new), grader)


def test_handout_contains_step_values_without_source(make_challenge, grader, tmp_path):
    challenge = make_lesson_challenge(make_challenge)
    publish_handout(grader, challenge, tmp_path / "handout")
    handout = load_challenge(tmp_path / "handout")
    handout_bytes = b"".join(handout.files.values())
    for secret in (b"def steps", b"lengths * times", b"private-note", b"987654"):
        assert secret not in handout_bytes
    # The grader is None: reading a handout must not require a sandbox.
    assert (
        build_worked_example(handout, None, "second").steps
        == build_worked_example(challenge, grader, "second").steps
    )
    with pytest.raises(InputError, match="no step code"):
        build_worked_example(handout, None, field_texts={"times": "2"})
