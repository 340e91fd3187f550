"""Parse and format times and durations. Parsers raise ValueError with a message for the user."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from judge.errors import InputError

_SECONDS_PER_UNIT = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_AMOUNT_PATTERN = (
    r"(\d{1,6}(?:\.\d+)?)\s*(w|weeks?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)\b"
)
_FORMAT_ADVICE = "Write it like 2026-03-02 23:59."


def parse_time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zones_by_lowercase = {zone_name.lower(): zone_name for zone_name in available_timezones()}
        if zone_name := zones_by_lowercase.get(name.strip().lower().replace(" ", "_")):
            return ZoneInfo(zone_name)
        raise ValueError(f"{name!r} is not a time zone. Name one like America/New_York.") from None


def is_duration(text: str) -> bool:
    return re.fullmatch(rf"\+?(?:\s*{_AMOUNT_PATTERN})+\s*", _normalize_duration(text)) is not None


def parse_duration(text: str) -> timedelta:
    if not is_duration(text):
        raise ValueError(f"{text!r} is not a duration. Write it like 15m, 12h or 2 days.")
    seconds = {unit[0]: unit_seconds for unit, unit_seconds in _SECONDS_PER_UNIT.items()}
    parts = re.findall(_AMOUNT_PATTERN, _normalize_duration(text))
    duration = timedelta(seconds=sum(float(count) * seconds[unit[0]] for count, unit in parts))
    if duration.days > 3660:
        raise ValueError(f"{text!r} is more than ten years.")
    return duration


@lru_cache(maxsize=4096)
def parse_time(text: str, zone: tzinfo | None, is_end: bool = True) -> datetime:
    """If `is_end`, as for a deadline, a date alone or 23:59 means the end of that day."""
    time, has_hour = _parse_unambiguous_time(text, text)
    if is_end and (not has_hour or (time.hour, time.minute, time.second) == (23, 59, 0)):
        time = time.replace(hour=23, minute=59, second=59, microsecond=999999)
    if time.tzinfo is None and zone is None:
        raise ValueError(f"{text!r} has no time zone. Add a line like `timezone: Europe/London`.")
    return time if time.tzinfo else time.replace(tzinfo=zone)


def parse_local_time(text: str, original_text: str) -> datetime:
    """Parse a date and time of day without a zone. Error messages quote `original_text`."""
    if len(text) > 100:
        raise ValueError(f"{original_text[:60]!r}... is not a time. {_FORMAT_ADVICE}")
    if not re.search(r"\d[:h]\d\d", text):
        raise ValueError(f"{original_text!r} has no time of day. {_FORMAT_ADVICE}")
    time, _ = _parse_unambiguous_time(text, original_text)
    if time.tzinfo:
        raise ValueError(
            f"{original_text!r} has a zone, but the policy's is the one used. {_FORMAT_ADVICE}"
        )
    return time


def parse_date(text: str) -> date:
    return parse_time(text, UTC).date()


def parse_timestamp(text: str, file: str) -> datetime | None:
    """Parse a generated timestamp, such as "2026-03-02 21:04:55.749302 America/Los_Angeles"."""
    if not text.strip():
        return None
    local_text, _, zone = text.strip().rpartition(" ")
    try:
        if zone[0].isalpha() and zone != "Z":
            return datetime.fromisoformat(local_text).replace(tzinfo=parse_time_zone(zone))
        return datetime.fromisoformat(local_text + zone if zone[0] in "Z+-" else text.strip())
    except ValueError:
        raise InputError(
            f"In {file!r}, {text.strip()[:60]!r} is not a time like 2026-03-02 21:04:55 UTC."
        ) from None


def compute_elapsed(start: datetime, end: datetime) -> timedelta:
    # Within one zone Python subtracts wall-clock times, which ignores a DST transition.
    return end.astimezone(UTC) - start.astimezone(UTC)


def get_wall_clock_difference(start: datetime, end: datetime, zone: tzinfo | None) -> timedelta:
    """Return `end - start` in local time, where a day with a DST transition is still one day."""
    return end.astimezone(zone or start.tzinfo) - start.astimezone(zone or start.tzinfo)


def add_duration(start: datetime, duration: timedelta, zone: tzinfo | None) -> datetime:
    """Add whole days as calendar days in `zone`, and the remainder as elapsed time."""
    days = timedelta(days=duration.days)
    local_time = start.astimezone(zone or start.tzinfo) + days
    return (local_time.astimezone(UTC) + (duration - days)).astimezone(local_time.tzinfo)


def format_duration(duration: timedelta) -> str:
    """Format the two largest units: "2 days 3 hours"."""
    remaining_seconds, parts = max(1, int(duration.total_seconds())), []
    for unit in ("day", "hour", "minute", "second"):
        count, remaining_seconds = divmod(remaining_seconds, _SECONDS_PER_UNIT[unit])
        if count:
            parts.append(f"{count} {unit}{'s' * (count != 1)}")
    return " ".join(parts[:2])


def format_time(time: datetime, zone: tzinfo | None) -> str:
    local_time = time.astimezone(zone) if time.tzinfo else time
    return f"{local_time:%Y-%m-%d %H:%M:%S %Z}".rstrip()


def _normalize_duration(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=\d)|,| and ", " ", text.lower())


def _parse_unambiguous_time(text: str, original_text: str) -> tuple[datetime, bool]:
    """Return the time and whether `text` has an hour. Reject an incomplete or ambiguous date."""
    time = _parse_with_defaults(text, original_text, datetime(2000, 1, 1, 0))
    alternate_time = _parse_with_defaults(text, original_text, datetime(2004, 3, 3, 1))
    if time.date() != alternate_time.date() or not re.search(r"\d{4}", text):
        raise ValueError(
            f"{original_text!r} needs a day, a month and a four-digit year. {_FORMAT_ADVICE}"
        )
    if not 1970 <= time.year < 3000:
        raise ValueError(f"{original_text!r} is in the year {time.year}. {_FORMAT_ADVICE}")
    is_year_first = re.match(r"\D*\d{4}", text)
    if (
        not is_year_first
        and _parse_with_defaults(text, original_text, time, day_first=True) != time
    ):
        raise ValueError(f"In {original_text!r} either number could be the month. {_FORMAT_ADVICE}")
    return time, time.hour == alternate_time.hour


def _parse_with_defaults(
    text: str, original_text: str, default: datetime, day_first: bool = False
) -> datetime:
    from dateutil import parser

    def build_fixed_zone(name: str | None, offset: int | None) -> tzinfo | None:
        if name and offset is None:
            raise LookupError(name)
        return None if offset is None else timezone(timedelta(seconds=offset))

    # dateutil reads "UTC+2" the POSIX way, as two hours behind.
    normalized_text = re.sub(r"(?i)(UTC|GMT)\s*(?=[+-])", "", text)
    try:
        return parser.parse(
            normalized_text, default=default, dayfirst=day_first, tzinfos=build_fixed_zone
        )
    except LookupError as error:
        raise ValueError(
            f"{error} can mean several zones. Omit it, and set a zone such as "
            "`timezone: America/New_York`."
        ) from None
    except (ValueError, OverflowError):
        raise ValueError(f"{original_text!r} is not a time. {_FORMAT_ADVICE}") from None
