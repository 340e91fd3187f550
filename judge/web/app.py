"""The Flask application factory: blueprints, template configuration, assets and error handling."""

from importlib import import_module
from pathlib import Path
from typing import Any, cast

import msgspec
from flask import Blueprint, Flask, Response, current_app, g, request
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, SecurityError

from judge.course.term import format_percent
from judge.course.times import format_duration
from judge.errors import InputError, JudgeError, SpecError
from judge.feedback import summary
from judge.reports.pages import environment
from judge.services.overview import OverviewCache
from judge.services.submit_protocol import ErrorReport
from judge.storage.records import DEFAULT_ASSIGNMENT
from judge.web import assets, guards, markup, responses, sanitized_markup
from judge.web.background_runs import BackgroundRuns
from judge.web.lesson_pages import get_lesson_pages
from judge.web.lti_frames import install_lti
from judge.web.site import Site, assignment, course
from judge.web.starter_files import personalize_text
from judge.web.times import format_local_time

SITE_BLUEPRINTS = ("account", "api", "authentication", "health", "oidc", "users")
COURSE_BLUEPRINTS = ("course_settings", "lti", "lti_settings", "lti_staff", "term")
PACKAGE_DIRECTORY = Path(__file__).parent
DEFAULT_ERROR_MESSAGES = {
    401: "You are not signed in. Open your sign-in link, then try again.",
    404: "Page not found.",
    413: f"The request is too large: the limit is {guards.MAX_REQUEST_BYTES // 10**6} MB for files "
    f"and {guards.MAX_CODE_LENGTH:,} characters for the editor.",
}


def create_app(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["site"] = site
    app.extensions["runs"] = BackgroundRuns(site.jobs)
    app.extensions["overviews"] = OverviewCache()
    _configure_templates(app, site)
    app.add_url_rule("/static/<version>/<path:name>", "static", assets.send_asset)
    _register_views(app, site.is_course)
    if site.is_course:
        install_lti(app, site)
    guards.install_guards(app, site)
    app.register_error_handler(Exception, _handle_error)
    return app


def _register_views(app: Flask, is_course: bool) -> None:
    """A site without course.yaml serves its one assignment at the root."""
    prefix = "/a/<assignment>" if is_course else ""
    if is_course:
        app.add_url_rule(prefix, "assignment.list_challenges")
    for name in guards.ASSIGNMENT_BLUEPRINTS:
        app.register_blueprint(_import_blueprint(name), url_prefix=prefix)
    for name in SITE_BLUEPRINTS + (COURSE_BLUEPRINTS if is_course else ()):
        app.register_blueprint(_import_blueprint(name))

    @app.url_value_preprocessor
    def extract_assignment_name(endpoint: str | None, values: dict[str, Any] | None) -> None:
        g.assignment_name = (values or {}).pop("assignment", DEFAULT_ASSIGNMENT)

    @app.url_defaults
    def add_assignment_name(endpoint: str, values: dict[str, Any]) -> None:
        if not is_course:
            values.pop("assignment", None)
        elif endpoint.partition(".")[0] in guards.ASSIGNMENT_BLUEPRINTS:
            values.setdefault("assignment", g.assignment_name)


def _import_blueprint(name: str) -> Blueprint:
    return cast(Blueprint, import_module(f"judge.web.views.{name}").blueprint)


def _configure_templates(app: Flask, site: Site) -> None:
    report_environment = environment(PACKAGE_DIRECTORY / "templates")
    options = ("loader", "undefined", "finalize", "trim_blocks", "lstrip_blocks", "bytecode_cache")
    app.jinja_options = {option: getattr(report_environment, option) for option in options}
    app.jinja_env.filters.update(
        report_environment.filters,
        markdown=markup.render_markdown,
        inline_markdown=markup.render_inline_markdown,
        learner_markdown=sanitized_markup.render_learner_markdown,
        highlighted=sanitized_markup.render_code,
        local_time=format_local_time,
        duration=format_duration,
        percent=format_percent,
        personalize=personalize_text,
    )
    app.jinja_env.globals.update(
        report_environment.globals,
        site=site,
        course=course,
        assignment=assignment,
        result_text=summary,
        get_lesson_pages=get_lesson_pages,
        build_asset_url=assets.build_asset_url,
    )


def _handle_error(error: Exception) -> Response:
    if isinstance(error, SecurityError):
        message = "This site is not served under that host name. See `judge serve --url`.\n"
        return Response(message, 400, mimetype="text/plain")
    status, message = _get_status_and_message(error)
    if request.blueprint == "api":
        body = msgspec.json.encode(ErrorReport(message))
        response = Response(body, status, mimetype="application/json")
    else:
        response = responses.render_fragment("error", status, message=message, error_status=status)
    if isinstance(error, HTTPException):
        response.headers.extend(
            (name, value) for name, value in error.get_headers() if name != "Content-Type"
        )
    return response


def _get_status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, CSRFError):
        return 400, "This page is out of date, so nothing was sent. Reload it and try again."
    if isinstance(error, HTTPException):
        status = error.code or 500
        if error.description == type(error).description and status in DEFAULT_ERROR_MESSAGES:
            return status, DEFAULT_ERROR_MESSAGES[status]
        return status, error.description or ""
    if isinstance(error, InputError) and not isinstance(error, SpecError):
        return 400, str(error)
    is_expected = isinstance(error, JudgeError)
    current_app.logger.error("Request failed: %s", error, exc_info=None if is_expected else error)
    # A SpecError may quote the reference or a hidden case, so learners get a generic message.
    if is_expected and g.get("user") and g.account.role != "learner":
        return 500, str(error)
    return (
        500,
        "The judge had an internal error. It is not your fault: try again, or tell the staff.",
    )
