"""An assignment's report and exports, of the learners whom the user may access."""

from flask import Blueprint, Response, g, render_template, request, url_for

from judge.course.roster import Roster
from judge.errors import InputError
from judge.lms.grade_sheets import build_grade_sheet
from judge.reports.class_report import render_report
from judge.reports.pages import read_asset
from judge.services.exports import build_export
from judge.services.overview import MAX_SYNCHRONOUS_LEARNERS
from judge.web import responses
from judge.web.guards import build_inline_csp
from judge.web.site import assignment, course

blueprint = Blueprint("exports", __name__)


@blueprint.get("/staff/report")
def show_report() -> Response:
    # Built once: a large class has thousands of attempts.
    url_prefix = url_for("staff.show_attempt", attempt_id=0).removesuffix("0")
    html = render_report(
        assignment.compute_class_grades(g.user),
        lambda attempt_id: f"{url_prefix}{attempt_id}",
    )
    stylesheet = read_asset("base.css") + read_asset("report.css")
    content_security_policy = build_inline_csp(read_asset("report.js"), stylesheet)
    return Response(html, headers={"Content-Security-Policy": content_security_policy})


@blueprint.get("/staff/exports")
def list_exports() -> str:
    """A large class's sheet is previewed only on request, because that grades every learner."""
    grade_sheet, error_message = None, ""
    if "column" in request.args or len(course.enrollments) <= MAX_SYNCHRONOUS_LEARNERS:
        try:
            class_grades = assignment.compute_class_grades(g.user)
            grade_sheet = build_grade_sheet(class_grades, _get_roster(), _get_column())
        except InputError as error:
            error_message = str(error)
    return render_template(
        "exports.html", grade_sheet=grade_sheet, error_message=error_message, column=_get_column()
    )


@blueprint.get("/staff/exports/<any(grades, sheet, report, feedback):export_type>")
def download_export(export_type: str) -> Response:
    class_grades = assignment.compute_class_grades(g.user)
    export = build_export(class_grades, export_type, _get_roster(), _get_column())
    return responses.send_download(export.name, export.content)


def _get_column() -> str | None:
    return request.args.get("column") or assignment.spec.column


def _get_roster() -> Roster:
    if course.roster is None:
        raise InputError("The course has no roster yet. Add learners under Users.")
    return course.roster
