"""The server's log. A request is logged by its route, so that no URL's secret can reach it."""

import logging
import re
import time
from urllib.parse import quote

from flask import Flask, Response, g, request, request_finished

from judge.text import escape_control_characters
from judge.web.guards import get_arrival_time

# Every other route parameter is logged as its placeholder, so a new route is safe by default.
_PUBLIC_PARAMETERS = {"assignment", "name", "page_number", "attempt_id", "version"}
_ROUTE_PARAMETER = re.compile(r"<(?:[^<>:]+:)?(\w+)>")
_SECRET = re.compile(
    r"(?<=/in/)[^\s<]+"  # a sign-in link
    r"|(?<=/receipts/)[^\s<]+"
    r"|\?[\w.%-]+=\S*"  # a query string
    r"|(?<![0-9a-f])[0-9a-f]{48}(?![0-9a-f])"  # a link, session or API token
    r"|eyJ[\w-]+\.[\w.-]+"  # a JSON Web Token
)
_MAX_FIELD_LENGTH = 100

logger = logging.getLogger(__name__)


class RedactingFormatter(logging.Formatter):
    """Also covers libraries' messages and tracebacks, which can quote a request."""

    def format(self, record: logging.LogRecord) -> str:
        lines = _SECRET.sub("[redacted]", super().format(record)).split("\n")
        # Only a record's first line is unindented, so a message cannot imitate another record.
        return "\n    ".join(map(escape_control_characters, lines))


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter("%(asctime)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a queue is normal under load


def enable_request_log(app: Flask) -> None:
    logger.setLevel(logging.INFO)
    request_finished.connect(_log_request, app)


def _log_request(app: Flask, response: Response) -> None:
    account = g.get("account")
    logger.info(
        "%s %s %s %s %d %dms %s",
        _encode_field(request.remote_addr),
        request.scheme,
        _encode_field(request.method),
        _format_route(is_valid=response.status_code < 400),
        response.status_code,
        1000 * (time.time() - get_arrival_time().timestamp()),
        _encode_field(account and f"{account.role}:{account.id}"),
    )


def _format_route(is_valid: bool) -> str:
    """A rejected request's parameters can be any text, such as a mispasted token."""
    if not request.url_rule:
        return "-"
    values = {"assignment": g.get("assignment_name"), **(request.view_args or {})}

    def format_parameter(match: re.Match[str]) -> str:
        is_public = is_valid and match[1] in _PUBLIC_PARAMETERS
        return _encode_field(values[match[1]]) if is_public else f"<{match[1]}>"

    return _ROUTE_PARAMETER.sub(format_parameter, request.url_rule.rule)


def _encode_field(value: object) -> str:
    return quote(str(value or "-")[:_MAX_FIELD_LENGTH], safe=":@", errors="replace")
