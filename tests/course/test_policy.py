from datetime import UTC, datetime, timedelta

import pytest

from judge.course.model import Attempt
from judge.course.policy import ResolvedPolicy, read_policy
from judge.errors import InputError, SpecError

TIMEZONE_SETTING = "timezone: America/New_York\n"


def parse_policy(text):
    return ResolvedPolicy(read_policy(text.encode(), "policy.yaml"))


@pytest.mark.parametrize(
    "time_text",
    [
        "2026-03-02 17:00",
        "2026-03-02T22:00:00Z",
        "2026/03/02 5pm",
        "2 March 2026, 5:00 PM",
        "Monday, March 2, 2026 at 17:00",
        "2026-03-03 00:00 UTC+2",
        "2026-03-02 14:00 -08:00",
    ],
)
def test_deadline_formats_are_equivalent(time_text):
    deadline = parse_policy(f"{TIMEZONE_SETTING}deadline: {time_text}").get_deadline("c")
    assert deadline == datetime(2026, 3, 2, 22, tzinfo=UTC)


@pytest.mark.parametrize("time_text", ["2026-03-13", "2026-03-13 23:59", "13.03.2026", "3/13/2026"])
def test_date_without_time_means_end_of_day(time_text):
    deadline = parse_policy(f"{TIMEZONE_SETTING}deadline: {time_text}").get_deadline("c")
    assert deadline + timedelta(microseconds=1) == datetime(2026, 3, 14, 4, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("deadline: 2026-03-02 17:00", ":1: deadline: .* has no time zone"),
        (TIMEZONE_SETTING + "deadline: 03/04/2026", ":2: .* either number could be the month"),
        (TIMEZONE_SETTING + "deadline: 02.03.2026 12:00", "either number could be the month"),
        (TIMEZONE_SETTING + "deadline: 2026-13-03", ":2: .* is not a time"),
        (TIMEZONE_SETTING + "deadline: March 2", "four-digit year"),
        (TIMEZONE_SETTING + "deadline: 2026-03-02 17:00 CST", "several zones"),
        ("timezone: Mars/Olympus", "not a time zone"),
        ("timezone: EST", "Name one like America/New_York"),
        ("grace: 15", "not a duration"),
        ("penalty:\n  per_day: 0.1", ":2: penalty: per_day: .* like 10%"),
        (TIMEZONE_SETTING + "extensions:\n  ada: 2d\n  ben: later", ":4: extensions: ben"),
        ("weights: {a: -1}", "non-negative"),
        ("dedline: 2026-03-02", "did you mean 'deadline'"),
        ("attempt: first", "latest-on-time"),
    ],
)
def test_invalid_setting_is_rejected_with_line_number(text, message):
    with pytest.raises(SpecError, match=message):
        parse_policy(text)


POLICY = f"""{TIMEZONE_SETTING}
deadline: 2026-03-07 12:00
deadlines: {{second: 2026-04-01}}
grace: 15 min
penalty: {{once: 5%, per_day: 10 %, at_most: 40%}}
extensions:
  00123: 1d12h
  Ada Okafor: 2026-03-20
"""


@pytest.mark.parametrize(
    ("time", "learner", "penalty_fraction", "text"),
    [
        ("2026-03-07 12:00", "x", 0, ""),
        ("2026-03-07 17:15Z", "x", 0, "15 minutes late, within the grace period"),
        ("2026-03-07 12:15:01", "x", 0.15, "15 minutes 1 second late"),
        ("2026-03-08 11:30", "x", 0.15, "22 hours 30 minutes late"),  # DST starts at 02:00
        ("2026-03-08 12:30", "x", 0.25, "1 day 30 minutes late"),
        ("2026-03-27 12:00", "x", 0.4, "20 days late"),
        ("2026-03-09 00:00", "00123", 0, ""),
        ("2026-03-09 01:00", "00123", 0.15, "1 hour late"),
        ("2026-03-20 23:59:59", "ADA OKAFOR", 0, ""),
    ],
)
def test_lateness_and_penalty_are_computed(time, learner, penalty_fraction, text):
    attempt = Attempt(learner, ("first",), datetime.fromisoformat(time))
    lateness = parse_policy(POLICY).get_rules([learner]).compute_lateness(attempt, "first")
    assert (lateness.late, round(lateness.penalty_fraction, 9), lateness.text) == (
        penalty_fraction > 0,
        penalty_fraction,
        text,
    )


def test_extension_does_not_shorten_challenge_deadline():
    assert parse_policy(POLICY).get_rules(["Ada Okafor"]).get_deadline("second").month == 4


def test_late_flag_has_minimum_penalty_unless_extended():
    attempt = Attempt("x", ("first",), flagged_late=True)
    assert parse_policy(POLICY).get_rules(["x"]).compute_lateness(
        attempt, "first"
    ).penalty_fraction == pytest.approx(0.15)
    assert (
        parse_policy(POLICY)
        .get_rules(["00123"])
        .compute_lateness(attempt, "first")
        .penalty_fraction
        == 0
    )


def test_release_time_includes_extension_and_grace_period():
    release_time = (
        parse_policy(POLICY + "release: deadline").get_rules(["00123"]).get_release_time("first")
    )
    assert release_time == datetime(2026, 3, 9, 4, 15, tzinfo=UTC)
    assert parse_policy("release: never").get_rules().get_release_time("first") is None


def test_unknown_challenge_names_are_reported():
    with pytest.raises(InputError, match="deadlines name second"):
        parse_policy(POLICY).check_challenges(["first"])
