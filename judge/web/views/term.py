"""Views of a whole course: its assignments, the term's grades and their exports."""

from collections.abc import Sequence
from datetime import UTC, datetime

from flask import Blueprint, Response, abort, g, render_template, request

from judge.course.enrollments import Enrollment
from judge.errors import InputError
from judge.services.exports import ExportFile, build_term_export, choose_term_columns
from judge.services.overview import MAX_SYNCHRONOUS_LEARNERS, RowFacts, build_term_row_facts
from judge.services.term_grades import compute_term_grades
from judge.web import responses, tables
from judge.web.site import course

blueprint = Blueprint("term", __name__, url_prefix="/staff")

LEARNERS_PER_PAGE = 25  # each row reads the learner's attempts at every assignment


@blueprint.get("")
def list_assignments() -> str:
    learner_count = len(course.list_enrollments(g.user))
    return render_template("assignments.html", learner_count=learner_count, now=datetime.now(UTC))


@blueprint.get("/grades")
def list_grades() -> str:
    page = tables.paginate_enrollments(
        course.list_enrollments(g.user), LEARNERS_PER_PAGE, _load_row_facts
    )
    term_grades = compute_term_grades(course.definition, [entry.learner for entry in page.rows])
    return render_template("term_grades.html", page=page, term_grades=term_grades)


@blueprint.get("/grades/learner")
def show_learner_term() -> str:
    enrollment = course.enrollments.get(request.args["id"])
    if not enrollment or not g.user.has_access_to(enrollment):
        abort(404)
    return render_term(enrollment.learner)


@blueprint.get("/grades/sheet")
def preview_sheet() -> str:
    """A large class's sheet is previewed only on request, because that grades the whole term."""
    export, error_message = None, ""
    if "preview" in request.args or len(course.enrollments) <= MAX_SYNCHRONOUS_LEARNERS:
        try:
            export = _build_export("sheet")
        except InputError as error:
            error_message = str(error)
    return render_template("term_sheet.html", export=export, error_message=error_message)


@blueprint.get("/grades/export/<any(csv, json, sheet):export_type>")
def download_grades(export_type: str) -> Response:
    export = _build_export(export_type)
    return responses.send_download(export.name, export.content)


def render_term(learner: str) -> str:
    """Render one learner's assignments. Only staff see the results that are held."""
    [term_grade] = compute_term_grades(
        course.definition, [learner], released_only=not g.user.is_staff
    )
    return render_template(
        "term.html",
        term_grade=term_grade,
        entry=course.learners.get(learner),
        access_by_assignment={
            name: assignment.get_access(learner) for name, assignment in course.assignments.items()
        },
    )


def _load_row_facts(enrollments: Sequence[Enrollment]) -> dict[str, RowFacts]:
    term_grades = compute_term_grades(course.definition, [entry.learner for entry in enrollments])
    return {grade.learner: build_term_row_facts(grade) for grade in term_grades}


def _build_export(export_type: str) -> ExportFile:
    if export_type == "sheet":
        choose_term_columns(course.definition, None)  # raises before the term is graded
    learners = [enrollment.learner for enrollment in course.list_enrollments(g.user)]
    term_grades = compute_term_grades(course.definition, learners if g.user.sections else None)
    return build_term_export(course.definition, term_grades, export_type)
