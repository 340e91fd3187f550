"""Grades computed from stored attempts, results, adjustments and the policy."""

import pytest
from msgspec.structs import replace

from judge.course.enrollments import Enrollment
from judge.course.model import RosterEntry, RosterMatch
from judge.course.policy import Penalty, Policy
from judge.errors import InputError
from judge.results import Result
from judge.services.downloads import grade_source
from judge.services.grades import compute_class_grades, compute_enrollment_grade
from judge.services.grading import find_outdated_results, update_results
from judge.storage.gradebook import Gradebook
from tests.course.classes import HALF, POOR, RIGHT, SPEC, merge_attempt, write_zip

LATE_POLICY = Policy(deadline="2026-03-02 12:00Z", penalty=Penalty(per_day="10%"))


@pytest.fixture
def gradebook(tmp_path):
    with Gradebook(tmp_path) as gradebook:
        yield gradebook


@pytest.fixture(scope="module")
def double_challenge(make_challenge):
    return make_challenge(SPEC)


@pytest.fixture(scope="module")
def triple_challenge(make_challenge):
    cases = "cases: [{name: one, args: [1], expect: 3, points: 4}]"
    return replace(
        make_challenge(f"format: 1\nfile: triple.py\nfunction: triple\n{cases}"), name="triple"
    )


def compute_learner_grade(gradebook, challenges, learner):
    enrollment = Enrollment(learner, None, (), (learner,))
    return compute_enrollment_grade(gradebook, challenges, enrollment)


def compute_grades(gradebook, grader, *challenges, roster_match=None):
    update_results(gradebook, grader, challenges, gradebook.get_attempts())
    return {
        grade.learner: grade
        for grade in compute_class_grades(gradebook, challenges, roster_match).grades
    }


@pytest.mark.parametrize(
    ("rule", "points", "selection_reason"),
    [
        ("latest", 1.6, "the latest of 4 attempts"),
        ("best", 9, "the best of 4 attempts"),
        ("latest-on-time", 5, "the latest on time of 4 attempts"),
    ],
)
def test_attempt_rule_selects_the_counted_attempt(
    gradebook, grader, double_challenge, rule, points, selection_reason
):
    for day, source in {4: POOR, 1: POOR, 3: RIGHT, 2: HALF}.items():
        merge_attempt(gradebook, "ada", source, day)
    compute_grades(gradebook, grader, double_challenge)
    gradebook.set_policy(replace(LATE_POLICY, attempt=rule))
    assert not find_outdated_results(
        gradebook, grader, [double_challenge], gradebook.get_attempts()
    )
    grade = compute_learner_grade(gradebook, [double_challenge], "ada")
    assert (grade.total, grade.challenge_grades["example"].selection_reason) == (
        points,
        selection_reason,
    )


def test_files_edited_under_the_same_time_replace_that_attempt(gradebook, grader, double_challenge):
    gradebook.set_policy(Policy(attempt="best"))
    for source, points in [(HALF, 5), (RIGHT, 10), (HALF, 5)]:
        merge_attempt(gradebook, "ada", source, 1)
        assert compute_grades(gradebook, grader, double_challenge)["ada"].total == points


def test_later_of_untimed_and_timed_source_counts(gradebook, grader, double_challenge):
    for source, day, points in [(POOR, None, 2), (HALF, 1, 5), (RIGHT, None, 10)]:
        merge_attempt(gradebook, "ada", source, day)
        assert compute_grades(gradebook, grader, double_challenge)["ada"].total == points


def test_grade_source_reports_only_its_learners(gradebook, grader, double_challenge, tmp_path):
    merge_attempt(gradebook, "someone else", RIGHT)
    path = write_zip(tmp_path / "class.zip", {"ada.py": RIGHT, "ben.py": HALF})
    results = grade_source(path, [double_challenge], grader, gradebook).results
    assert [(result.learner, result.score) for result in results] == [("ada", 10), ("ben", 5)]


def test_weights_apply_to_separately_submitted_challenges(
    gradebook, grader, double_challenge, triple_challenge
):
    challenge_names = ("example", "triple")
    merge_attempt(gradebook, "ada", HALF, 1, challenge_names)
    merge_attempt(gradebook, "ada", "def triple(x): return 3 * x", 2, challenge_names, "triple.py")
    merge_attempt(gradebook, "ben", RIGHT, 1, challenge_names)
    grades = compute_grades(gradebook, grader, double_challenge, triple_challenge).values()
    assert [(grade.total, grade.max_total) for grade in grades] == [(9, 14), (10, 14)]
    gradebook.set_policy(Policy(weights={"example": 30, "triple": 70}))
    grades = compute_grades(gradebook, grader, double_challenge, triple_challenge).values()
    assert [(grade.total, grade.max_total) for grade in grades] == [(85, 100), (30, 100)]


def test_attempt_at_another_challenge_is_missing_rather_than_zero(
    gradebook, grader, double_challenge
):
    merge_attempt(gradebook, "ada", "", challenges=("other",))
    assert compute_grades(gradebook, grader, double_challenge)["ada"].total is None


@pytest.mark.parametrize("status", ["ungraded", "failed"])
def test_non_reusable_result_is_regraded(gradebook, grader, double_challenge, status):
    attempt = merge_attempt(gradebook, "ada", RIGHT)
    [pending] = find_outdated_results(gradebook, grader, [double_challenge], [attempt])
    result = Result("ada", "example", status, None, 10, reusable=status == "ungraded")
    gradebook.add_result(attempt.id, result, "key", pending.versions)
    assert (gradebook.get_pending_attempts(), gradebook.find_cached_results(["key"])) == (
        [attempt],
        {},
    )
    assert compute_learner_grade(gradebook, [double_challenge], "ada").total is None
    assert compute_grades(gradebook, grader, double_challenge)["ada"].total == 10
    assert (gradebook.get_pending_attempts(), len(gradebook.get_result_history("ada"))) == ([], 2)


def test_ungraded_attempt_leaves_best_score_and_total_unknown(
    gradebook, grader, double_challenge, triple_challenge
):
    gradebook.set_policy(Policy(attempt="best"))
    merge_attempt(gradebook, "ada", HALF, 2)
    merge_attempt(gradebook, "ada", "def triple(x): return 3 * x", 2, ("triple",), "triple.py")
    compute_grades(gradebook, grader, double_challenge, triple_challenge)
    merge_attempt(gradebook, "ada", RIGHT, 1)
    grade = compute_learner_grade(gradebook, [double_challenge, triple_challenge], "ada")
    assert (grade.status, grade.total) == ("ungraded", None)


def test_identical_files_share_a_cached_result(gradebook, grader, double_challenge):
    for learner in "abc":
        merge_attempt(gradebook, learner, HALF)
    compute_grades(gradebook, grader, double_challenge)
    merge_attempt(gradebook, "d", HALF)
    compute_grades(gradebook, grader, double_challenge)
    results = [record.result for record in gradebook.get_current_results().values()]
    assert sorted((result.learner, result.score) for result in results) == [
        (learner, 5) for learner in "abcd"
    ]


def test_an_override_is_final_until_it_is_withdrawn(gradebook, grader, double_challenge):
    gradebook.set_policy(LATE_POLICY)
    merge_attempt(gradebook, "ada", HALF, 3)
    gradebook.add_override("ada", "example", 0, "copied")
    merge_attempt(gradebook, "ada", RIGHT, 4)
    assert compute_grades(gradebook, grader, double_challenge)["ada"].total == 0
    gradebook.add_override("ada", "example", None, "cleared on appeal")
    assert compute_grades(gradebook, grader, double_challenge)["ada"].total == 8
    for points, reason in [(1, " "), (-1, "why"), (float("nan"), "why")]:
        with pytest.raises(InputError):
            gradebook.add_override("ada", "", points, reason)


def test_a_group_shares_files_but_not_one_members_override_or_extension(
    gradebook, grader, double_challenge
):
    gradebook.set_policy(replace(LATE_POLICY, extensions={"1": "1 week"}))
    merge_attempt(gradebook, "1", RIGHT, 3)
    merge_attempt(gradebook, "team", HALF, 1)
    entries = [RosterEntry(str(row), row=row) for row in range(1, 6)]
    roster_match = RosterMatch(
        {"1": tuple(entries[:2]), "team": tuple(entries[2:4])}, {}, (entries[4],)
    )
    gradebook.add_comment("1", "", "Yours alone.")
    gradebook.add_override("team", "example", 7, "for both")
    gradebook.add_override("4", "example", 6, "but then")
    grades = compute_grades(gradebook, grader, double_challenge, roster_match=roster_match)
    assert [grade.total for grade in grades.values()] == [10, 9, 7, 6, None]
    assert [bool(grade.comment) for grade in grades.values()] == [True] + [False] * 4
    assert grades["2"].challenge_grades["example"].result.learner == "2"


def test_override_survives_a_change_of_main_id(gradebook, double_challenge):
    gradebook.add_override("S3", "example", 4, "on paper")
    roster_match = RosterMatch({}, {}, (RosterEntry("croy", aliases=("S3",)),))
    assert [
        (grade.learner, grade.total)
        for grade in compute_class_grades(gradebook, [double_challenge], roster_match).grades
    ] == [("croy", 4)]
