"""Request middleware: authentication, authorization, rate limits and security headers."""

import base64
import hashlib
import math
import time
from datetime import UTC, datetime, timedelta

from flask import Flask, Response, abort, current_app, g, request, session
from flask_wtf import CSRFProtect
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from werkzeug.exceptions import TooManyRequests

from judge.course.times import format_duration
from judge.storage.accounts import SESSION_SECONDS, Account
from judge.web.site import Site, site
from judge.web.times import format_local_time

MAX_REQUEST_BYTES = 10_000_000  # includes the images embedded in a notebook
MAX_CODE_LENGTH = 200_000  # characters in the editor
# Clients cannot forge this header: the server converts the names of theirs to upper case.
ARRIVAL_TIME_HEADER = "arrived"
RATE_LIMITS = {
    "requests": parse("600/minute"),
    "runs": parse("60/minute"),
    "submissions": parse("20/minute"),
    "worked examples": parse("20/minute"),
    "kilobytes of large files": parse("200000/day"),
    "sign-ins": parse("20/minute"),
    "invalid links": parse("20/minute"),
    "registrations": parse("20/minute"),
}

# The roles that may use each blueprint. An unlisted blueprint denies every request.
_EVERY_ROLE, _STAFF_ROLES = {"learner", "grader", "instructor"}, {"grader", "instructor"}
ALLOWED_ROLES: dict[str | None, set[str]] = {
    "api": {"learner"},
    "lti_settings": {"instructor"},
    "lti_staff": _STAFF_ROLES,
    **dict.fromkeys(["account", "assignment", "lessons", "submissions"], _EVERY_ROLE),
    **dict.fromkeys(["exports", "staff", "term"], _STAFF_ROLES),
    **dict.fromkeys(["answer_groups", "grading", "regrade_requests"], _STAFF_ROLES),
    "review": {"learner"},
    **{name: {"instructor"} for name in ("course_settings", "regrade", "settings", "users")},
}
# Their views use `g.assignment`. In a course, their URLs begin with the assignment's name.
ASSIGNMENT_BLUEPRINTS = {
    *("assignment", "lessons", "submissions"),
    *("exports", "regrade", "settings", "staff"),
    *("answer_groups", "grading", "regrade_requests", "review"),
}
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src {script}; style-src {style}; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class _CounterStorage(MemoryStorage):
    """Removes expired counters once a minute. The base class scans them all every 10 ms."""

    _next_scan_time = 0.0

    def _MemoryStorage__schedule_expiry(self) -> None:
        if (now := time.monotonic()) > self._next_scan_time:
            self._next_scan_time = now + 60
            for key in list(self.expirations):
                self.get(key)  # deletes an expired counter


def install_guards(app: Flask, site: Site) -> None:
    app.config.update(
        SECRET_KEY=site.accounts.secret,
        TRUSTED_HOSTS=[site.address.hostname, "127.0.0.1", "localhost"],
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_CODE_LENGTH * 10,  # allows for percent-encoding
        MAX_FORM_PARTS=100,
        # Browsers share cookies between ports, so each site needs a unique cookie name.
        SESSION_COOKIE_NAME=f"judge-{hashlib.sha256(site.accounts.secret.encode()).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=site.address.scheme == "https",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION_SECONDS,
        WTF_CSRF_TIME_LIMIT=None,  # a page left open overnight must still submit
        WTF_CSRF_SSL_STRICT=False,  # the token is sufficient, and some browsers send no Referer
    )
    app.extensions["limiter"] = FixedWindowRateLimiter(_CounterStorage())
    app.before_request(_authorize_request)
    csrf_protection = CSRFProtect(app)
    for name in app.blueprints.keys() & {"api", "lti"}:  # a session authorizes nothing in them
        csrf_protection.exempt(app.blueprints[name])
    app.after_request(_add_security_headers)


def enforce_rate_limit(limit_name: str, client_id: str | None = None, cost: int = 1) -> None:
    """Charge `cost` to `client_id` (default: the account); raise 429 if the limit is exceeded."""
    limiter, rate = current_app.extensions["limiter"], RATE_LIMITS[limit_name]
    key = (limit_name, client_id) if client_id else (limit_name, *g.account)
    if not limiter.hit(rate, *key, cost=cost):
        retry_seconds = max(
            1, math.ceil(limiter.get_window_stats(rate, *key).reset_time - time.time())
        )
        raise TooManyRequests(
            f"That is more than {rate.amount:,} {limit_name} in a {rate.GRANULARITY.name}, "
            "so the request was rejected. "
            f"Try again in {format_duration(timedelta(seconds=retry_seconds))}.",
            retry_after=retry_seconds,
        )


def get_arrival_time() -> datetime:
    return datetime.fromtimestamp(
        float(request.environ.get(f"HTTP_{ARRIVAL_TIME_HEADER}", time.time())), UTC
    )


def build_inline_csp(script: str, style: str) -> str:
    """Return a content security policy that allows only the inline `script` and `style`."""

    def build_hash_source(block: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(block.encode()).digest()).decode()}'"

    return CONTENT_SECURITY_POLICY.format(
        script=build_hash_source(script), style=build_hash_source(style)
    )


def enter_assignment(name: str) -> None:
    """Set `g.assignment`. For a learner, set `g.access`, and abort unless it has opened."""
    assignment = (site.find_assignment(g.course, name) or abort(404)).pin_policy()
    if not g.user.is_staff:
        g.access = access = assignment.get_access(g.account.id)
        if not access.has_opened:
            opening_time = format_local_time(access.rules.opens or access.now, access.rules.zone)
            abort(403, f"This assignment opens on {opening_time}.")
    g.assignment = assignment


def _authorize_request() -> None:
    if request.routing_exception:
        raise request.routing_exception
    if request.endpoint == "static" or request.blueprint == "health":
        return
    with site.database.connector.connect():  # one pooled connection for all of the queries
        _authorize_user()


def _authorize_user() -> None:
    g.course = site.get_course()
    account = _find_token_account() if request.blueprint == "api" else _find_session_account()
    g.user = g.course.find_user(account) if account else None
    g.account = account if g.user else None
    # Submissions have a separate limit, so that other requests can never block one.
    if g.user and request.endpoint not in ("submissions.submit_code", "api.submit_files"):
        enforce_rate_limit("requests")
    if request.blueprint in ("authentication", "lti", "oidc"):
        return
    if not g.user and request.blueprint == "api":
        abort(401, f"The token is invalid or revoked. Create one at {site.origin}/token.")
    if not g.user:
        abort(401)
    if g.user.role not in ALLOWED_ROLES[request.blueprint]:
        if "learner" in ALLOWED_ROLES[request.blueprint]:
            abort(403, "This page is for learners.")
        abort(403, f"This page is for {'instructors' if g.user.is_staff else 'staff'}.")
    if request.blueprint in ASSIGNMENT_BLUEPRINTS:
        enter_assignment(g.assignment_name)
        if not (g.user.is_staff or g.access.is_visible or request.blueprint == "assignment"):
            abort(403, "This is a timed exam, and you have not started it.")


def _find_session_account() -> Account | None:
    return site.accounts.find_by_session(session.get("token", ""))


def _find_token_account() -> Account | None:
    token = request.authorization and request.authorization.token
    return site.accounts.find_by_api_token(token) if token else None


def _add_security_headers(response: Response) -> Response:
    headers = response.headers
    headers.setdefault(
        "Content-Security-Policy", CONTENT_SECURITY_POLICY.format(script="'self'", style="'self'")
    )
    headers.setdefault("Cache-Control", "no-store")
    headers["X-Content-Type-Options"] = "nosniff"
    headers["Referrer-Policy"] = "same-origin"
    headers["Cross-Origin-Resource-Policy"] = "same-origin"
    if site.address.scheme == "https":
        headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
