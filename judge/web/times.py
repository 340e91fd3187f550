"""Format times in the time zone of the current request."""

from datetime import datetime, tzinfo

from flask import g

from judge.course.times import parse_time_zone


def format_local_time(
    timestamp: datetime, zone: tzinfo | None = None, with_seconds: bool = False
) -> str:
    """The default `zone` is the assignment's, else the course's, else the server's."""
    time = timestamp.astimezone(zone or _get_request_zone())
    seconds = f":{time:%S}" if with_seconds else ""
    return f"{time:%a} {time.day} {time:%b %Y, %H:%M}{seconds} {time:%Z}"


def _get_request_zone() -> tzinfo | None:
    if "zone" not in g:
        if assignment := g.get("assignment"):
            g.zone = assignment.resolve_policy().zone
        elif name := g.course.spec.timezone:
            g.zone = parse_time_zone(name)
        else:
            first_assignment = next(iter(g.course.assignments.values()))
            g.zone = first_assignment.resolve_policy().zone
    zone: tzinfo | None = g.zone
    return zone
