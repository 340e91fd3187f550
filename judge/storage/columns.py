"""Column types that round-trip the same values on SQLite and PostgreSQL."""

import re
from datetime import UTC, datetime

from sqlalchemy import DateTime, Dialect, Text, TypeDecorator

# PostgreSQL rejects NUL, and UTF-8 cannot encode the surrogates of a non-UTF-8 file name.
_ESCAPE = "\uffff"  # a noncharacter, followed by the code point in four hexadecimal digits
_UNSTORABLE_CHARACTER = re.compile(f"[\0\ud800-\udfff{_ESCAPE}]")
_ESCAPE_SEQUENCE = re.compile(f"{_ESCAPE}([0-9a-f]{{4}})")


class UserText(TypeDecorator[str]):
    """Any Python string. Use it for every value that a user or a file supplies."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or value.isprintable():
            return value
        return _UNSTORABLE_CHARACTER.sub(lambda match: f"{_ESCAPE}{ord(match[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or _ESCAPE not in value:
            return value
        return _ESCAPE_SEQUENCE.sub(lambda match: chr(int(match[1], 16)), value)


class UtcTime(TypeDecorator[datetime]):
    """An aware datetime, stored and returned in UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and datetime.combine(value, value.time(), UTC)  # faster than `replace`


class IsoTime(TypeDecorator[datetime]):
    """A datetime that keeps its UTC offset, or its lack of one, as an LMS gave it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> str | None:
        return None if value is None else value.isoformat()

    def process_result_value(self, value: str | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromisoformat(value)
