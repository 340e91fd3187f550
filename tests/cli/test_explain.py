import os

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from tests.lessons.example import make_lesson_challenge


@pytest.fixture
def run_explain(grader):
    return lambda *args: CliRunner().invoke(
        main, ["explain", *map(str, args), "--sandbox", grader.backend_name]
    )


def collapse_whitespace(text):
    return " ".join(text.split())


def test_the_lesson_comes_first_then_the_steps_then_the_questions(judge_cli, grader):
    environment = os.environ | {"COLUMNS": "80", "PYTHONIOENCODING": "ascii"}
    result = judge_cli(
        "explain", "residual-summary", "--sandbox", grader.backend_name, env=environment
    )
    assert (result.returncode, result.stderr) == (0, "")
    parts = ["Why it matters", "The task", "Step by step", "Mean square: 4", "Check your"]
    assert sorted(parts, key=result.stdout.index) == parts
    assert not {"$", "\\", "\x1b"} & set(result.stdout)
    assert "Right." not in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


@pytest.mark.parametrize(
    "custom_arguments",
    [
        ["--observed", "-1,0,6", "--predicted=-1, 0, 0"],
        ["--observed", "-1", "0", "6", "--predicted", "-1,", "0,", "0"],
        ["observed=[-1, 0, 6]", "predicted=-1", "0", "0"],
    ],
)
def test_custom_arguments_are_parsed(run_explain, custom_arguments):
    result = run_explain("residual-summary", *custom_arguments)
    assert result.exit_code == 0
    assert "Mean square: 12 °C² RMSE: 3.4641 °C" in collapse_whitespace(result.stdout)
    assert "3.4641016151377544" in result.stdout
    assert "Why it matters" not in result.stdout


def test_a_one_letter_argument_may_have_one_dash(run_explain):
    result = run_explain("fit-through-origin", "-x", "-1", "2", "-y=-3,6")
    assert "θ: 3 °C per kW" in result.stdout


def test_example_is_selected_by_number_or_name(run_explain):
    by_number = run_explain("residual-summary", "--example", "2").stdout
    assert by_number == run_explain("residual-summary", "--example", "one large miss").stdout
    assert by_number.startswith("Step by step: one large miss")


def test_answers_option_explains_each_choice(run_explain):
    assert "a) -2 °C Right. Observed minus" in collapse_whitespace(
        run_explain("residuals", "--answers").stdout
    )


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        (["--observed", "1,2,3", "--predicted", "1,2"], "The lengths differ"),
        (["--observed", "1,warm"], "'warm' is not a number"),
        (["--observed"], "give at least one"),
        (["12,16"], "Say which argument"),
        (["--observed", "1", "--observed", "2"], "given twice"),
        (["--example", "99"], "Unknown example"),
        (["--plot", "picture.txt"], "must end in"),
    ],
)
def test_bad_input_gives_a_one_line_error(run_explain, args, reason):
    result = run_explain("residual-summary", *args)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert reason in result.stderr


@pytest.mark.parametrize(("name", "magic_bytes"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_plot_is_written_in_the_suffix_format(run_explain, tmp_path, name, magic_bytes):
    assert run_explain("residuals", "--plot", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(magic_bytes)


def test_unwritable_plot_path_is_rejected(run_explain, tmp_path):
    result = run_explain("residuals", "--plot", tmp_path / "absent" / "a.png")
    assert result.exit_code == 2
    assert "cannot be written" in result.stderr


def test_lesson_markup_and_control_characters_are_escaped(run_explain, make_challenge):
    challenge = make_lesson_challenge(
        make_challenge, "lesson.md", "Add them.", "[red]Add[/red] \x1b[2J them."
    )
    assert r"[red]Add[/red] \x1b[2J them." in run_explain(challenge.directory).stdout
