"""An assignment's rules for one learner, and the term's arithmetic."""

from datetime import UTC, datetime

import pytest

from judge.course.definition import AssignmentSpec, Category, CourseSpec
from judge.course.enrollments import Enrollment
from judge.course.model import Attempt
from judge.course.policy import ResolvedPolicy, read_policy
from judge.course.roster import split_sections
from judge.course.rules import SubmissionRefusedError
from judge.course.term import AssignmentScore, compute_term_grade, format_percent

HOMEWORK = """
opens: 2027-03-01
deadline: 2027-03-08 12:00
closes: 2027-03-12 12:00
grace: 10m
penalty: {per_day: 10%}
sections: {Lab B: {opens: 2027-03-03, deadline: 2027-03-10 12:00}}
extensions: {ada: 3 days}
max_attempts: 2
extra_attempts: {ada: 1}
cooldown: 30m
"""
EXAM = """
opens: 2027-03-08 09:00
deadline: 2027-03-08 12:00
duration: 1h
extra_time: {ada: 50%, ben: 10m}
"""


def get_rules(policy_text, learner="cy", section=""):
    policy = read_policy(f"timezone: UTC\n{policy_text}".encode(), "policy.yaml")
    return ResolvedPolicy(policy).get_rules([learner], split_sections(section))


def parse_time(text):
    """`text` is a day of March 2027 and a time."""
    return text and datetime.fromisoformat(f"2027-03-{text}").replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("policy", "learner", "section", "now", "attempt_count", "last_time", "start", "refusal"),
    [
        (HOMEWORK, "cy", "", "01 00:00", 0, None, None, None),
        (HOMEWORK, "cy", "CS 1 and lab b", "02 23:59", 0, None, None, "opens on 2027-03-03"),
        (HOMEWORK, "cy", "", "12 12:00", 1, "12 11:30", None, None),
        (HOMEWORK, "cy", "", "12 12:01", 0, None, None, "closed on"),
        (HOMEWORK, "ada", "Lab B", "13 12:10", 2, None, None, None),
        (HOMEWORK, "ada", "Lab B", "13 12:11", 0, None, None, "closed on"),
        (HOMEWORK, "cy", "", "05 12:00", 2, None, None, "no attempts left"),
        (HOMEWORK, "ada", "", "05 12:00", 3, None, None, "no attempts left"),
        (HOMEWORK, "cy", "", "05 12:00", 1, "05 11:40", None, "again in 10 minutes"),
        (EXAM, "cy", "", "08 09:30", 0, None, None, "Start the exam"),
        (EXAM, "cy", "", "08 10:00", 0, None, "08 09:00", None),
        (EXAM, "cy", "", "08 10:01", 0, None, "08 09:00", "time ended"),
        (EXAM, "cy", "", "08 12:01", 0, None, "08 11:30", "closed on"),
        (EXAM, "ada", "", "08 12:30", 0, None, "08 11:00", None),
        (EXAM, "ada", "", "08 10:31", 0, None, "08 09:00", "time ended"),
        (EXAM, "ben", "", "08 10:10", 0, None, "08 09:00", None),
    ],
)
def test_submission_rules(policy, learner, section, now, attempt_count, last_time, start, refusal):
    rules = get_rules(policy, learner, section)
    arguments = parse_time(now), attempt_count, parse_time(last_time), parse_time(start)
    if refusal:
        with pytest.raises(SubmissionRefusedError, match=refusal):
            rules.check_submission(*arguments)
    else:
        assert rules.check_submission(*arguments) is None


@pytest.mark.parametrize(
    ("time", "available_days", "expected_days", "expected_penalty"),
    [
        ("08 12:10", 2, 0, 0),
        ("08 12:11", 2, 1, 0),
        ("09 12:10", 2, 1, 0),  # the grace period follows the slip day
        ("09 12:11", 2, 2, 0),
        ("11 12:00", 2, 2, 0.1),
        ("11 12:00", 0, 0, 0.3),
        ("12 12:01", 9, 0, 1),
    ],
)
def test_slip_days_precede_the_penalty(time, available_days, expected_days, expected_penalty):
    attempt = Attempt("cy", ("c",), parse_time(time))
    lateness = get_rules(HOMEWORK).compute_lateness(attempt, "c", available_days)
    assert lateness.slip_days == expected_days
    assert lateness.penalty_fraction == pytest.approx(expected_penalty)


@pytest.mark.parametrize(
    ("policy", "learner", "slip_days", "expected_time"),
    [
        ("", "cy", 0, None),
        (HOMEWORK, "cy", 0, "08 12:10"),
        (HOMEWORK, "cy", 2, "10 12:10"),
        (HOMEWORK, "ada", 0, "11 12:10"),
        (HOMEWORK + "release: never", "cy", 0, None),
        (EXAM + "closes: 2027-03-08 15:00", "cy", 0, "08 15:30"),  # after ada's extra time
        (EXAM + "sections: {B: {deadline: 2027-03-09 12:00}}", "cy", 0, "09 12:30"),
    ],
)
def test_hidden_results_are_held_by_default(policy, learner, slip_days, expected_time):
    assert get_rules(policy, learner).get_release_time("c", slip_days) == parse_time(expected_time)


@pytest.mark.parametrize(
    ("homework", "exam", "expected_percent", "expected_letter"),
    [
        ([(8, 10), (45, 50), (1, 10)], (8, 10), 83, "B"),  # as percentages: 85, and 80
        ([(9, 10), "excused", "excused"], (9, 10), 90, "A"),  # the only score is not dropped
        ([(9, 10), "excused", (0, 10)], "upcoming", 90, "A"),
        (["excused", "upcoming", "held"], (7, 10), 70, "F"),
        (["upcoming"] * 3, "upcoming", None, None),
        ([(10, 10), (10, 10), "ungraded"], (10, 10), None, None),
        ([(2.7, 3), (0.9, 1), (0, 0)], (6.3, 7), 90, "A"),  # inexact in binary
        ([(9, 10)] * 3, (8.999, 10), 89.996, "B"),
        ([(12, 10)] * 3, (10, 10), 112, "A"),
    ],
)
def test_term_percent(homework, exam, expected_percent, expected_letter):
    categories = {"h1": "homework", "h2": "homework", "h3": "homework", "e": "exam"}
    spec = CourseSpec(
        format=1,
        categories={"homework": Category(60, drop_lowest=1), "exam": Category(40)},
        letter_grades={"F": 0, "A": 90, "B": 80},
        assignments={
            name: AssignmentSpec(challenges=["c"], category=category)
            for name, category in categories.items()
        },
    )
    scores = {
        name: AssignmentScore(score, None, 10)
        if isinstance(score, str)
        else AssignmentScore("graded", *score)
        for name, score in zip(categories, [*homework, exam], strict=True)
    }
    grade = compute_term_grade(spec, Enrollment("ada", None, (), ()), scores)
    assert (grade.percent, grade.letter) == (expected_percent, expected_letter)


def test_displayed_percent_never_crosses_a_letter_boundary():
    assert list(map(format_percent, (89.996, 90, 58.29, None))) == ["89.99", "90", "58.29", ""]
