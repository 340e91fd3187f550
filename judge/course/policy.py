"""An assignment's policy: `Policy` has its text values, and `ResolvedPolicy` parses them."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

from judge.course import times
from judge.course.model import Attempt
from judge.course.rules import EPOCH, LearnerRules, PenaltyRates
from judge.errors import InputError, Problem, SpecError
from judge.spec import strict_yaml, yaml_tree
from judge.spec.model import StrictStruct
from judge.text import escape_control_characters

DEFAULT_REGRADE_WINDOW = "7 days"
RELEASE_MODES = ("immediately", "deadline", "never")
# The keys whose entries name a learner, by id, email address, name or group.
LEARNER_KEYS = ("extensions", "excused", "extra_attempts", "extra_time")

Value = TypeVar("Value")
KeyPath = tuple[str, ...]  # such as ("penalty", "per_day")


class Penalty(StrictStruct, frozen=True):
    """Percentages of the points earned, such as "10%"."""

    once: str = "0%"
    per_hour: str = "0%"
    per_day: str = "0%"
    at_most: str = "100%"


class SectionDates(StrictStruct, frozen=True):
    """Each value replaces the assignment's for one section."""

    opens: str | None = None
    deadline: str | None = None
    closes: str | None = None


class Policy(StrictStruct, frozen=True):
    format: Literal[1] = 1
    opens: str | None = None
    deadline: str | None = None
    closes: str | None = None
    deadlines: dict[str, str] = {}  # for challenges that have their own
    sections: dict[str, SectionDates] = {}
    timezone: str | None = None
    grace: str | None = None
    penalty: Penalty = Penalty()
    max_slip_days: int | None = None  # the most that a learner can spend on this assignment
    extensions: dict[str, str] = {}  # by learner: a time or a duration
    excused: list[str] = []
    attempt: Literal["latest", "best", "latest-on-time"] = "latest"
    weights: dict[str, float] = {}  # by challenge; the default is the challenge's maximum score
    # The web app enforces the remaining keys.
    max_attempts: int | None = None
    extra_attempts: dict[str, int] = {}  # by learner
    cooldown: str | None = None  # the minimum time between attempts at a challenge
    duration: str | None = None  # makes the assignment a timed exam
    extra_time: dict[str, str] = {}  # by learner: a duration, or a percentage of `duration`
    # Of hidden results: one of RELEASE_MODES or a time. None is the deadline, or else never.
    release: str | None = None
    anonymous_grading: bool = False
    # For regrade requests: a duration, a closing time or "never". None is DEFAULT_REGRADE_WINDOW.
    regrade_window: str | None = None


class PolicyError(InputError):
    def __init__(self, problems: Mapping[KeyPath, str]) -> None:
        self.problems_by_path = dict(problems)
        self.problems = {": ".join(path): problem for path, problem in problems.items()}
        super().__init__("\n".join(f"{key}: {problem}" for key, problem in self.problems.items()))

    def add_line_numbers(self, root: yaml_tree.Node, file: str) -> SpecError:
        return SpecError(
            Problem(
                file,
                root.find_line(*path),
                escape_control_characters(f"{': '.join(path)}: {problem}"),
            )
            for path, problem in self.problems_by_path.items()
        )


class _Dates(NamedTuple):
    opens: datetime | None
    deadline: datetime | None
    closes: datetime | None


class ResolvedPolicy:
    """Raises PolicyError with every invalid value. `ids` are all of a learner's ids and names."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._problems: dict[KeyPath, str] = {}
        self.zone: tzinfo | None = self._parse(("timezone",), parse_region_zone, policy.timezone)
        deadline = self._parse(("deadline",), self._parse_time, policy.deadline)
        if self.zone is None and deadline:
            self.zone = deadline.tzinfo
        self._dates = self._parse_dates((), policy, _Dates(None, None, None))
        self._section_dates = {
            normalize_key(name): self._parse_dates(("sections", name), dates, self._dates)
            for name, dates in policy.sections.items()
        }
        self._deadlines = self._parse_mapping("deadlines", self._parse_time, str)
        self._grace = self._parse(("grace",), times.parse_duration, policy.grace) or timedelta()
        self._cooldown = self._parse(("cooldown",), times.parse_duration, policy.cooldown)
        self._duration = self._parse(("duration",), times.parse_duration, policy.duration)
        self._extensions = self._parse_mapping("extensions", self._parse_extension)
        self._extra_time = self._parse_mapping("extra_time", self._parse_extra_time)
        self._extra_attempts = {
            normalize_key(learner): count for learner, count in policy.extra_attempts.items()
        }
        self._excused = set(map(normalize_key, policy.excused))
        self._penalty = PenaltyRates._make(
            self._parse(("penalty", key), _parse_percentage, getattr(policy.penalty, key)) or 0.0
            for key in PenaltyRates._fields
        )
        self._release = self._parse(("release",), self._parse_release, policy.release)
        window = policy.regrade_window or DEFAULT_REGRADE_WINDOW
        self.regrade_window = self._parse(
            ("regrade_window",), self._parse_extension, None if window == "never" else window
        )
        self._problems.update(_iter_value_problems(policy))
        if self._problems:
            raise PolicyError(self._problems)
        self._learner_keys = {
            normalize_key(learner) for key in LEARNER_KEYS for learner in getattr(policy, key)
        }
        self._rules_cache: dict[tuple[frozenset[str], tuple[str, ...]], LearnerRules] = {}

    def get_rules(self, ids: Iterable[str] = (), sections: Iterable[str] = ()) -> LearnerRules:
        """Pass an enrollment's `ids` and `sections`, or neither for the class's defaults."""
        learner_keys = (
            self._learner_keys.intersection(map(normalize_key, ids)) if self._learner_keys else ()
        )
        section_keys = (
            self._section_dates.keys() & map(normalize_key, sections) if self._section_dates else ()
        )
        cache_key = frozenset(learner_keys), tuple(sorted(section_keys))
        if (rules := self._rules_cache.get(cache_key)) is None:
            rules = self._rules_cache[cache_key] = self._build_rules(*cache_key)
        return rules

    def get_deadline(self, challenge: str) -> datetime | None:
        """Return the deadline of a learner who has no section dates and no extension."""
        return self._deadlines.get(challenge, self._dates.deadline)

    def get_submission_time(self, attempt: Attempt) -> datetime:
        """Return `attempt.submitted`, or else `attempt.stored`, with a time zone."""
        time = attempt.submitted or attempt.stored
        assert time is not None
        return time if time.tzinfo else time.replace(tzinfo=self.zone or UTC)

    def check_challenges(self, names: Collection[str]) -> None:
        """Reject keys that are not in `names`: a typo would silently leave the default in use."""
        for key in ("weights", "deadlines"):
            if unknown_names := [name for name in getattr(self.policy, key) if name not in names]:
                raise InputError(
                    f"The policy's {key} name {', '.join(unknown_names)}, but the challenges being "
                    f"graded are {', '.join(names)}."
                )

    def _build_rules(self, keys: Collection[str], sections: Collection[str]) -> LearnerRules:
        # A learner in several sections has the dates of the one with the latest deadline.
        opens, deadline, closes = max(
            (self._section_dates[section] for section in sections),
            key=lambda dates: dates.deadline or EPOCH,
            default=self._dates,
        )
        extensions = _select_values(self._extensions, keys)
        extra_time = max(_select_values(self._extra_time, keys), default=timedelta())

        def extend_deadline(time: datetime) -> datetime:
            extended_times = (
                times.add_duration(time, extension, self.zone)
                if isinstance(extension, timedelta)
                else extension
                for extension in extensions
            )
            return max([times.add_duration(time, extra_time, self.zone), *extended_times])

        deadline = extend_deadline(deadline) if deadline else None
        challenge_deadlines = {
            name: extend_deadline(time) for name, time in self._deadlines.items()
        }
        grace_ends = [
            times.add_duration(time, self._grace, self.zone)
            for time in (deadline, *challenge_deadlines.values())
            if time
        ]
        if closes and not grace_ends:
            closes = extend_deadline(closes)
        elif closes:
            closes = max([times.add_duration(closes, extra_time, self.zone), *grace_ends])
        elif self._duration and deadline:
            closes = max(grace_ends)
        release = self._release or "deadline"
        if self._duration and closes and release == "deadline":
            release = max(closes, self._get_last_exam_end())
        extra_attempts = max(_select_values(self._extra_attempts, keys), default=0)
        return LearnerRules(
            zone=self.zone,
            opens=opens,
            deadline=deadline,
            challenge_deadlines=challenge_deadlines,
            closes=closes,
            grace=self._grace,
            penalty=self._penalty,
            has_extension=bool(extensions),
            is_excused=not self._excused.isdisjoint(keys),
            max_attempts=self.policy.max_attempts and self.policy.max_attempts + extra_attempts,
            cooldown=self._cooldown or timedelta(),
            duration=self._duration + extra_time if self._duration else None,
            max_slip_days=0 if self._duration else self.policy.max_slip_days,
            release=release,
        )

    def _get_last_exam_end(self) -> datetime:
        """Return when the last section's exam ends for the learner with the most extra time."""
        ends = (
            end.astimezone(UTC)
            for _, deadline, closes in (self._dates, *self._section_dates.values())
            for end in (closes, deadline and deadline + self._grace)
            if end
        )
        return max(ends, default=EPOCH) + max(self._extra_time.values(), default=timedelta())

    def _parse_dates(self, path: KeyPath, texts: Policy | SectionDates, defaults: _Dates) -> _Dates:
        def parse_opening_time(text: str) -> datetime:
            return self._parse_time(text, is_end=False)

        opens, deadline, closes = dates = _Dates(
            self._parse((*path, "opens"), parse_opening_time, texts.opens) or defaults.opens,
            self._parse((*path, "deadline"), self._parse_time, texts.deadline) or defaults.deadline,
            self._parse((*path, "closes"), self._parse_time, texts.closes) or defaults.closes,
        )
        end = deadline or closes
        if opens and end and opens >= end and (texts.opens or texts.deadline):
            self._problems[*path, "opens" if texts.opens else "deadline"] = (
                f"`opens` must be before `{'deadline' if deadline else 'closes'}`."
            )
        if texts.closes and closes and deadline and closes < deadline:
            self._problems[*path, "closes"] = "`closes` must not be before `deadline`."
        return dates

    def _parse_time(self, text: str, is_end: bool = True) -> datetime:
        is_zone_invalid = self.policy.timezone is not None and self.zone is None
        return times.parse_time(text, UTC if is_zone_invalid else self.zone, is_end)

    def _parse_extension(self, text: str) -> datetime | timedelta:
        return times.parse_duration(text) if times.is_duration(text) else self._parse_time(text)

    def _parse_extra_time(self, text: str) -> timedelta:
        if "%" not in text:
            return times.parse_duration(text)
        return (self._duration or timedelta()) * _parse_percentage(text.lstrip("+"), 1000)

    def _parse_release(self, text: str) -> datetime | str:
        if text == "immediately":
            return EPOCH
        return text if text in RELEASE_MODES else self._parse_time(text)

    def _parse_mapping(
        self,
        key: str,
        parse: Callable[[str], Value],
        convert_name: Callable[[str], str] | None = None,
    ) -> dict[str, Value]:
        return {
            (convert_name or normalize_key)(name): value
            for name, text in getattr(self.policy, key).items()
            if (value := self._parse((key, name), parse, text)) is not None
        }

    def _parse(
        self, path: KeyPath, parse: Callable[[str], Value], text: str | None
    ) -> Value | None:
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            self._problems[path] = str(error)
            return None


def _iter_value_problems(policy: Policy) -> Iterator[tuple[KeyPath, str]]:
    for name, weight in policy.weights.items():
        if not 0 <= weight < math.inf:
            yield ("weights", name), "a weight must be a finite, non-negative number."
    if policy.max_attempts is not None and policy.max_attempts < 1:
        yield ("max_attempts",), "the value must be at least 1. Omit it for no limit."
    if policy.max_slip_days is not None and policy.max_slip_days < 0:
        yield ("max_slip_days",), "the value must be at least 0."
    for learner, count in policy.extra_attempts.items():
        if count < 0:
            yield ("extra_attempts", learner), "the value must be at least 0."
    duration = policy.duration
    if duration and times.is_duration(duration) and not re.search("[1-9]", duration):
        yield ("duration",), "the value must be greater than 0. Omit it for no time limit."
    if policy.extra_time and not duration:
        yield ("extra_time",), "extra time requires `duration`. For a deadline, use `extensions`."
    if policy.release == "deadline" and not (
        policy.deadline or policy.deadlines or policy.sections
    ):
        yield ("release",), "'deadline' requires `deadline` or `deadlines` to be set."


def _select_values(values: Mapping[str, Value], keys: Iterable[str]) -> list[Value]:
    return [values[key] for key in keys if key in values]


def parse_region_zone(name: str) -> tzinfo:
    # "EST" is a valid zone, but it has no daylight saving time.
    if "/" not in name and name.upper() != "UTC":
        raise ValueError(f"{name!r} is not a region. Name one like America/New_York, or UTC.")
    return times.parse_time_zone(name)


def _parse_percentage(text: str, max_percent: int = 100) -> float:
    match = re.fullmatch(r"\s*(\d+(?:[.,]\d+)?)\s*%\s*", text)
    if not match or (percent := float(match[1].replace(",", "."))) > max_percent:
        raise ValueError(
            f"{text!r} is not a percentage from 0% to {max_percent}%. Write it like 10%."
        )
    return percent / 100


@lru_cache(maxsize=2**15)
def normalize_key(text: str) -> str:
    return " ".join(text.casefold().split())


def read_policy(data: bytes, file: str) -> Policy:
    root = yaml_tree.parse_yaml(data, file)
    policy = strict_yaml.convert_node(root, file, Policy)
    try:
        ResolvedPolicy(policy)
    except PolicyError as error:
        raise error.add_line_numbers(root, file) from None
    return policy
