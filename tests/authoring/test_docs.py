"""Run the examples in docs/spec.md, authoring.md, course.md and lessons.md verbatim."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from judge.lessons.model import (
    LessonStep,
    Panel,
    Plot,
    Quantity,
    QuizAnswer,
    QuizQuestion,
    Teaching,
)
from judge.spec.loader import load_challenge
from judge.spec.model import Case, Generate, MethodCall, Spec
from judge.spec.tags import DTYPES, VALUE_TYPES
from tests.challenges.shipped import CHALLENGE_NAMES, load_shipped_challenge

DOCS = Path(__file__).parents[2] / "docs"
SPEC_PAGE = (DOCS / "spec.md").read_text("utf-8")


def extract_code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def collect_examples():
    examples = []
    for _, block in extract_code_blocks(SPEC_PAGE):
        name, text = block.removeprefix("# ").split("\n", 1)
        if name == "challenge.yaml":
            examples.append({})
        examples[-1][name] = text
    return [pytest.param(files, id=files["challenge.yaml"].split()[3]) for files in examples]


@pytest.mark.parametrize("files", collect_examples())
def test_spec_example_accepts_its_solutions(files, make_challenge, grade):
    challenge = make_challenge(files["challenge.yaml"], **files)
    for name, source in files.items():
        if name.startswith(("reference", "accepted")):
            assert grade(challenge, source).status == "passed"
    assert grade(challenge, f"def {challenge.spec.function}(*a, **k): return -7").score == 0


def test_spec_page_documents_every_key_and_type():
    keys = {
        key for struct in (Spec, Case, MethodCall, Generate) for key in struct.__struct_fields__
    }
    for name in keys | (set(VALUE_TYPES) - set(DTYPES)):
        assert re.search(f"`{name}[`:]", SPEC_PAGE), name


def write_code_block(directory, block):
    heading, text = block.removeprefix("# ").split("\n", 1)
    name, _, edit_mode = heading.partition(", ")
    path = directory / name
    if edit_mode:
        existing_text = path.read_text("utf-8")
        text = (
            existing_text if edit_mode == "continued" else re.search("seed: .*\n", existing_text)[0]
        ) + text
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, "utf-8")


@pytest.fixture
def run_tutorial(tmp_path, judge_cli, grader):
    """Run a page's steps for one challenge, yielding each `judge` exit status."""

    def run_tutorial(page, challenge):
        working_directory = tmp_path
        for language, block in extract_code_blocks((DOCS / page).read_text("utf-8")):
            if language != "console":
                write_code_block(tmp_path / "challenges" / challenge, block)
                continue
            for step in block.split("$ ")[1:]:
                command, *expected_lines = step.splitlines()
                program, *args = shlex.split(command)
                if program == "cd":
                    working_directory /= args[0]
                elif program == "rm":
                    for path in (working_directory / name for name in args[1:]):
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
                else:
                    sandbox_options = (
                        [] if args[0] in ("new", "start") else ["--sandbox", grader.backend_name]
                    )
                    process = judge_cli(*args, *sandbox_options, cwd=working_directory)
                    output = process.stdout + process.stderr
                    assert set(expected_lines) <= set(output.splitlines()), output
                    yield process.returncode

    return run_tutorial


def test_authoring_tutorial_runs_as_documented(run_tutorial):
    assert list(run_tutorial("authoring.md", "max-error")) == [0, 0, 1, 0, 0, 0, 1]


def test_course_page_variant_rejects_public_solution(run_tutorial, tmp_path, grade):
    assert list(run_tutorial("course.md", "robust-summary")) == [0, 2, 0, 0, 0]
    assert list(run_tutorial("lessons.md", "robust-summary")) == [0]
    variant = load_challenge(tmp_path / "challenges/robust-summary")
    original = load_shipped_challenge("residual-summary")
    assert variant.spec.seed not in (None, "", original.spec.seed)
    public_solution = (
        original.files["reference.py"].decode().replace("residual_summary", "robust_summary")
    )
    assert grade(variant, public_solution).score == 0
    assert grade(variant, variant.files["reference.py"].decode()).score == 5


def test_course_page_lists_every_challenge():
    page = (DOCS / "course.md").read_text("utf-8")
    rows = re.findall(r"^\| \d+ \| `(.+?)` \|.*\|(.*)\|$", page, re.MULTILINE)
    documented_challenges = [(name, re.findall(r"\w+", packages)) for name, packages in rows]
    assert documented_challenges == [
        (name, load_shipped_challenge(name).spec.packages) for name in CHALLENGE_NAMES
    ]


def test_lesson_page_documents_every_teaching_key():
    page = (DOCS / "lessons.md").read_text("utf-8")
    for struct in (Teaching, QuizQuestion, QuizAnswer, Quantity, LessonStep, Plot, Panel):
        for key in struct.__struct_fields__:
            assert re.search(f"`{key}[`:]", page), key
