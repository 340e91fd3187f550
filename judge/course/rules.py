"""An assignment's rules as they apply to one learner. `ResolvedPolicy.get_rules` builds them."""

import math
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from msgspec import Struct

from judge.course import times
from judge.course.model import Attempt
from judge.errors import InputError

EPOCH = datetime.fromtimestamp(0, UTC)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


class SubmissionRefusedError(InputError):
    """The rules forbid a submission. The message is for the learner."""


class AttemptLimitError(SubmissionRefusedError):
    pass


class CooldownError(SubmissionRefusedError):
    pass


class Lateness(NamedTuple):
    late: bool = False
    penalty_fraction: float = 0  # of the points earned, to be deducted
    text: str = ""
    slip_days: int = 0  # spent if this attempt counts


ON_TIME = Lateness()


class PenaltyRates(NamedTuple):
    """Fractions of the points earned."""

    once: float
    per_hour: float
    per_day: float
    at_most: float

    def compute_fraction(self, hour_count: int, day_count: int) -> float:
        return min(self.at_most, self.once + hour_count * self.per_hour + day_count * self.per_day)


class LearnerRules(Struct, frozen=True, kw_only=True):
    """Every time includes the learner's section, extensions and extra time."""

    zone: tzinfo | None
    opens: datetime | None
    deadline: datetime | None  # without the grace period
    challenge_deadlines: Mapping[str, datetime]  # for challenges that have their own
    closes: datetime | None  # never earlier than the last deadline and its grace period
    grace: timedelta
    penalty: PenaltyRates
    has_extension: bool
    is_excused: bool
    max_attempts: int | None  # for each challenge, including extra attempts
    cooldown: timedelta
    duration: timedelta | None  # of a timed exam, including extra time
    max_slip_days: int | None
    release: datetime | str  # a time, "deadline" or "never"

    def get_deadline(self, challenge: str = "") -> datetime | None:
        return self.challenge_deadlines.get(challenge, self.deadline)

    def get_last_deadline(self, challenges: Collection[str]) -> datetime | None:
        """Return the latest deadline of `challenges`, or None if one of them has none."""
        deadlines = [deadline for name in challenges if (deadline := self.get_deadline(name))]
        return max(deadlines) if deadlines and len(deadlines) == len(challenges) else None

    def is_overdue(self, challenges: Collection[str], now: datetime) -> bool:
        """Whether missing work counts as zero at `now`."""
        deadline = self.get_last_deadline(challenges)
        due_time = self._add_grace(deadline) if deadline else self.closes
        return due_time is not None and due_time < now

    def is_visible(self, now: datetime, exam_start: datetime | None = None) -> bool:
        """Whether the learner may read the challenges. An exam must have been started."""
        if self.opens and now < self.opens:
            return False
        return self.duration is None or exam_start is not None

    def is_closed(self, now: datetime) -> bool:
        return self.closes is not None and now > self.closes

    def get_exam_end(self, exam_start: datetime) -> datetime:
        """Return when the learner's time is up, without the grace period."""
        assert self.duration is not None
        end = exam_start.astimezone(UTC) + self.duration
        return min(end, self.closes - self.grace) if self.closes else end

    def count_remaining_attempts(self, attempt_count: int) -> int | None:
        return None if self.max_attempts is None else max(0, self.max_attempts - attempt_count)

    def check_open(self, now: datetime) -> None:
        """Raise SubmissionRefusedError outside the period in which an exam can be started."""
        if self.opens and now < self.opens:
            raise SubmissionRefusedError(f"This assignment opens on {self._format(self.opens)}.")
        if self.closes and now > self.closes:
            raise SubmissionRefusedError(f"This assignment closed on {self._format(self.closes)}.")

    def check_submission(
        self,
        now: datetime,
        attempt_count: int,
        last_submitted: datetime | None,
        exam_start: datetime | None = None,
    ) -> None:
        """Raise SubmissionRefusedError if the learner may not submit to a challenge at `now`.

        `attempt_count` and `last_submitted` describe their earlier attempts at that challenge.
        """
        self.check_open(now)
        if self.duration is not None:
            if exam_start is None:
                raise SubmissionRefusedError("Start the exam on the site before you submit.")
            if now > (end := self.get_exam_end(exam_start)) + self.grace:
                raise SubmissionRefusedError(f"Your exam time ended on {self._format(end)}.")
        if self.count_remaining_attempts(attempt_count) == 0:
            raise AttemptLimitError(
                "You have no attempts left, so this was not submitted. "
                "You can still run the visible cases."
            )
        if self.cooldown and last_submitted:
            remaining = self.cooldown - times.compute_elapsed(last_submitted, now)
            if remaining > timedelta():
                raise CooldownError(
                    f"This was not submitted: attempts must be "
                    f"{times.format_duration(self.cooldown)} apart. "
                    f"You can submit again in {times.format_duration(remaining)}."
                )

    def get_release_time(self, challenge: str, slip_days: int = 0) -> datetime | None:
        """Return the time from which the learner may see hidden results, or None for never.

        `slip_days` is `AssignmentGrade.slip_days_claimed`. They postpone the release like an
        extension, or hidden verdicts would guide further attempts that have no penalty.
        """
        if isinstance(self.release, datetime):
            return self.release
        if self.release == "never":
            return None
        deadline = self.get_deadline(challenge)
        return self._add_grace(self._add_days(deadline, slip_days)) if deadline else None

    def is_released(self, challenge: str, now: datetime, slip_days: int = 0) -> bool:
        release_time = self.get_release_time(challenge, slip_days)
        return release_time is not None and release_time <= now

    def compute_lateness(self, attempt: Attempt, challenge: str, slip_days: int = 0) -> Lateness:
        """`slip_days` is the number that the learner has left before this assignment."""
        if self.max_slip_days is not None:
            slip_days = min(slip_days, self.max_slip_days)
        submitted = attempt.submitted
        if submitted is None:
            return self._compute_flagged_lateness(slip_days) if attempt.flagged_late else ON_TIME
        if submitted.tzinfo is None:
            submitted = submitted.replace(tzinfo=self.zone or UTC)
        if self.closes and times.compute_elapsed(self.closes, submitted) > timedelta():
            return Lateness(True, 1, "submitted after the assignment closed")
        deadline = self.get_deadline(challenge)
        if deadline is None:
            return ON_TIME
        elapsed = times.compute_elapsed(deadline, submitted)
        if elapsed <= timedelta():
            return ON_TIME
        wall_clock = times.get_wall_clock_difference(deadline, submitted, self.zone)
        displayed_duration = wall_clock if max(wall_clock, elapsed).days else elapsed
        text = f"{times.format_duration(displayed_duration)} late"
        if self._is_within_grace(deadline, submitted):
            return Lateness(text=f"{text}, within the grace period")
        if not slip_days:
            return Lateness(True, self._compute_penalty_fraction(deadline, submitted), text)
        for day_count in range(1, slip_days + 1):
            if self._is_within_grace(self._add_days(deadline, day_count), submitted):
                return Lateness(False, 0, f"{text}, {_format_slip_days(day_count)}", day_count)
        fraction = self._compute_penalty_fraction(self._add_days(deadline, slip_days), submitted)
        if fraction >= 1:  # no slip day is spent on an attempt that still earns nothing
            return Lateness(True, fraction, text)
        return Lateness(True, fraction, f"{text}, {_format_slip_days(slip_days)}", slip_days)

    def _compute_flagged_lateness(self, slip_days: int) -> Lateness:
        if self.has_extension:
            return Lateness(text="flagged late by the LMS, but has an extension")
        if slip_days:
            return Lateness(False, 0, f"flagged late by the LMS, {_format_slip_days(1)}", 1)
        return Lateness(
            True,
            self.penalty.compute_fraction(hour_count=1, day_count=1),
            "flagged late by the LMS, which does not say by how much",
        )

    def _compute_penalty_fraction(self, deadline: datetime, submitted: datetime) -> float:
        # A late day ends at the deadline's wall-clock time, also across a DST transition.
        wall_clock = times.get_wall_clock_difference(deadline, submitted, self.zone)
        hour_count = math.ceil(times.compute_elapsed(deadline, submitted) / _HOUR)
        return self.penalty.compute_fraction(hour_count, max(1, math.ceil(wall_clock / _DAY)))

    def _is_within_grace(self, deadline: datetime, submitted: datetime) -> bool:
        return times.compute_elapsed(self._add_grace(deadline), submitted) <= timedelta()

    def _add_grace(self, deadline: datetime) -> datetime:
        return times.add_duration(deadline, self.grace, self.zone) if self.grace else deadline

    def _add_days(self, deadline: datetime, day_count: int) -> datetime:
        return times.add_duration(deadline, day_count * _DAY, self.zone) if day_count else deadline

    def _format(self, time: datetime) -> str:
        return times.format_time(time, self.zone or UTC)


def _format_slip_days(day_count: int) -> str:
    return f"using {day_count} slip day{'s' * (day_count != 1)}"
