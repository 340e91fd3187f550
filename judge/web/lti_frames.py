"""Let registered platforms embed the site: `frame-ancestors`, and Partitioned cookies.

A cross-site frame receives no SameSite=Lax cookie, and a Partitioned cookie requires a secure
context. Each LTI cookie is therefore set in both forms, and either one is accepted.
"""

from typing import cast

from flask import Flask, Request, Response, current_app, g, request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface, SessionMixin
from werkzeug.local import LocalProxy

from judge.lms.lti.launch import LOGIN_SECONDS
from judge.services.lti.worker import LtiServices
from judge.web.site import Site, site

_PARTITIONED_SUFFIX = "-partitioned"

lti = cast(LtiServices, LocalProxy(lambda: current_app.extensions["lti"]))


class _PartitionedSessionInterface(SecureCookieSessionInterface):
    def get_cookie_name(self, app: Flask) -> str:
        return super().get_cookie_name(app) + _PARTITIONED_SUFFIX

    def get_cookie_partitioned(self, app: Flask) -> bool:
        return True

    def get_cookie_samesite(self, app: Flask) -> str:
        return "None"

    def get_cookie_secure(self, app: Flask) -> bool:
        return True


class _FramedSessionInterface(SecureCookieSessionInterface):
    """A launch adds a Partitioned copy of the session cookie, which then takes precedence."""

    _partitioned = _PartitionedSessionInterface()

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return self._partitioned.open_session(app, request) or super().open_session(app, request)

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        super().save_session(app, session, response)
        if g.get("is_launch") or self._partitioned.get_cookie_name(app) in request.cookies:
            self._partitioned.save_session(app, session, response)


def install_lti(app: Flask, site: Site) -> None:
    """Call this before `install_guards`, so that its headers are set before they are amended."""
    app.extensions["lti"] = LtiServices(site)
    app.session_interface = _FramedSessionInterface()
    app.jinja_env.globals["has_lti_platform"] = lambda: bool(get_frame_origins())
    app.after_request(_allow_platform_frames)


def get_frame_origins() -> tuple[str, ...]:
    return lti.platforms.get_snapshot(g.course).frame_origins if "course" in g else ()


def set_marker_cookies(response: Response, name: str, max_age: int = LOGIN_SECONDS) -> None:
    """Set a cookie whose presence is its only information. A `max_age` of 0 deletes it."""
    is_https = site.address.scheme == "https"
    for suffix, samesite in (("", "Lax"), (_PARTITIONED_SUFFIX, "None")):
        response.set_cookie(
            f"judge-lti-{name}{suffix}",
            "1",
            max_age,
            path="/lti",
            secure=is_https or bool(suffix),
            httponly=True,
            samesite=samesite,
            partitioned=bool(suffix),
        )


def has_marker_cookie(name: str) -> bool:
    return any(
        f"judge-lti-{name}{suffix}" in request.cookies for suffix in ("", _PARTITIONED_SUFFIX)
    )


def _allow_platform_frames(response: Response) -> Response:
    """A view can set `g.frame_origins` and `g.form_origins` to replace the defaults."""
    policy = response.headers.get("Content-Security-Policy", "")
    if origins := g.get("frame_origins") or get_frame_origins():
        policy = policy.replace("frame-ancestors 'none'", f"frame-ancestors {' '.join(origins)}")
    if origins := g.get("form_origins"):
        policy = policy.replace("form-action 'self'", f"form-action {' '.join(origins)}")
    response.headers["Content-Security-Policy"] = policy
    return response
