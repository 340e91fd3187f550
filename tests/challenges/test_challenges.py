import pytest

from judge.authoring.verify import verify_challenge
from judge.grading.probes import rerun_cases
from judge.grading.shrink import get_candidates
from judge.lessons.lesson import load_lesson
from judge.spec.catalog import SHIPPED_DIRECTORY, load_all_challenges
from tests.challenges.shipped import CHALLENGE_NAMES, load_shipped_challenge, parametrize_challenges


def test_catalog_lists_challenges_in_course_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [challenge.name for challenge in load_all_challenges()] == [
        *CHALLENGE_NAMES,
        "residual-lab",
    ]


@parametrize_challenges
def test_challenge_verifies_without_warnings(name, grader):
    findings = list(verify_challenge(grader, load_shipped_challenge(name)))
    assert [finding for finding in findings if finding.level != "ok"] == []
    assert any("mutant" in finding.message for finding in findings)


@parametrize_challenges
def test_challenge_has_required_files_and_sections(name):
    challenge = load_shipped_challenge(name)
    files, cases, lesson = challenge.files, challenge.spec.cases, load_lesson(challenge)
    assert lesson.sections[-1].title == "The task"
    assert {"Why it matters", "A worked example"} <= {section.title for section in lesson.sections}
    assert b"invented" in files["lesson.md"]
    assert 1 <= len(lesson.questions) <= 4
    assert all(f"(plot:{plot.name})".encode() in files["lesson.md"] for plot in lesson.plots)
    assert "starter.py" in files
    assert sum(file.startswith("accepted/") for file in files) >= 2
    assert sum(file.startswith("mistakes/") for file in files) >= 4
    assert {case.hidden for case in cases} == {True, False}
    assert all(case.hint for case in cases)


def test_first_three_challenges_declare_no_packages():
    assert [load_shipped_challenge(name).spec.packages for name in CHALLENGE_NAMES[:3]] == [
        [],
        [],
        [],
    ]


@pytest.mark.parametrize("name", CHALLENGE_NAMES[:-1])  # a figure has no smallest failing input
def test_accepted_solutions_pass_shrink_candidates(name, grader):
    """Otherwise a learner could be shown an input on which a correct solution also fails."""
    challenge = load_shipped_challenge(name)
    runner = grader.get_runner(challenge)
    cases = [candidate.case for candidate in get_candidates(runner, grader.get_suite(challenge))]
    assert cases
    for file in (file for file in challenge.files if file.startswith("accepted/")):
        case_results = rerun_cases(
            runner, runner.build_author_program(file), [(case, case.call) for case in cases]
        )
        assert [
            case_result.detail for case_result in case_results if case_result.verdict != "passed"
        ] == [], file


def test_sample_submissions_have_documented_results(grade):
    challenge = load_shipped_challenge("residual-summary")
    results = {
        path.parent.name: grade(challenge, path.read_text("utf-8"))
        for path in (SHIPPED_DIRECTORY.parent / "submissions").glob("*/residual_summary.py")
    }
    passed_learners = {name for name, result in results.items() if result.status == "passed"}
    assert passed_learners == {"ada", "ben", "chloe", "dev"}
    diagnosis_ids = {
        name: {diagnosis.id for diagnosis in results[name].diagnoses}
        for name in results.keys() - passed_learners
    }
    assert diagnosis_ids == {
        "elif": {"sign"},
        "farah": {"squared"},
        "gus": {"size-of-the-mean"},
        "hana": {"rounded"},
        "ivan": {"printed"},
        "jo": {"sign", "squared"},
        "kofi": set(),
        "lena": {"standard-deviation"},
    }
