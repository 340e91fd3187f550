"""Staff views of one assignment: the class overview, and a learner's grades and attempts."""

from functools import partial

from flask import Blueprint, Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.course.model import AssignmentGrade
from judge.errors import InputError
from judge.feedback.redact import remove_misleading_hints
from judge.reports.grade_history import list_manual_events
from judge.services import adjustments
from judge.services.answer_index import prefetch_answer_index
from judge.services.history import StoredAttempt, load_attempt, load_learner_history
from judge.services.overview import MAX_SYNCHRONOUS_LEARNERS
from judge.web import responses, tables
from judge.web.grading_forms import render_edit_conflict
from judge.web.site import assignment, course, get_challenge, overviews
from judge.web.submission_view import build_submission_view

blueprint = Blueprint("staff", __name__)


@blueprint.get("/staff")
def show_overview() -> Response:
    enrollments = assignment.list_enrollments(g.user)
    overview = overviews.get_overview(
        g.assignment, g.user, len(enrollments), is_poll=responses.is_fragment_request()
    )
    page = tables.paginate_enrollments(
        enrollments, load_facts=lambda _: overview.row_facts if overview else {}
    )
    response = responses.render_fragment(
        "overview",
        page_template="overview.html",
        page=page,
        grades=assignment.compute_page_grades(page.rows),
        overview=overview,
    )
    if len(enrollments) > MAX_SYNCHRONOUS_LEARNERS:
        response.call_on_close(partial(prefetch_answer_index, assignment.definition))
    return response


@blueprint.get("/staff/learner")
def show_learner() -> str:
    enrollment = assignment.find_enrollment(g.user, request.values["id"]) or abort(404)
    grade = assignment.compute_grade(enrollment)
    history = load_learner_history(assignment.gradebook, grade)
    is_enrolled = grade.learner in course.enrollments
    if is_enrolled:
        enrollment = assignment.definition.get_enrollment(grade.learner)
    return render_template(
        "learner.html",
        assignment_grade=grade,
        learner_id=grade.learner,
        access=assignment.get_access(grade.learner) if is_enrolled else None,
        attempts=history.attempts,
        stored_results=history.results,
        current_results={
            (record.attempt, record.result.challenge): record for record in history.results
        },
        adjustments=history.adjustments,
        manual_events=[
            {"time": time, "description": text}
            for time, text in list_manual_events(assignment.gradebook, enrollment)
        ],
    )


@blueprint.post("/staff/override")
def set_override() -> ResponseReturnValue:
    points = _parse_points(request.form["points"].strip())
    try:
        with assignment.gradebook.transaction():
            grade, challenge_name = _load_unchanged_grade("override", request.form["points"])
            adjustments.override_score(
                assignment.gradebook,
                grade,
                challenge_name,
                points,
                request.form["reason"].strip(),
                g.user.name,
                allow_extra_credit="extra_credit" in request.form,
            )
    except adjustments.EditConflictError as error:
        return render_edit_conflict(
            error, "points", url_for(".show_learner", id=request.form["id"])
        )
    except adjustments.ExtraCreditError as error:
        abort(400, f"{error} Select “Allow extra credit” to exceed the maximum.")
    flash("Override withdrawn." if points is None else "Override saved.")
    return redirect(url_for(".show_learner", id=grade.learner), 303)


@blueprint.post("/staff/comment")
def set_comment() -> ResponseReturnValue:
    text = request.form["text"].replace("\r\n", "\n").strip()
    try:
        with assignment.gradebook.transaction():
            grade, challenge_name = _load_unchanged_grade("comment", text)
            adjustments.set_comment(assignment.gradebook, grade, challenge_name, text, g.user.name)
    except adjustments.EditConflictError as error:
        return render_edit_conflict(error, "text", url_for(".show_learner", id=request.form["id"]))
    flash("Comment saved." if text else "Comment withdrawn.")
    return redirect(url_for(".show_learner", id=grade.learner), 303)


@blueprint.get("/staff/attempts/<int(max=999999999):attempt_id>")
def show_attempt(attempt_id: int) -> str:
    attempt, files, results = _load_attempt(attempt_id)
    author = assignment.find_author(g.user, attempt.learner) or abort(404)
    challenge_results = []
    for name in attempt.challenges:
        if challenge := assignment.challenges.get(name):
            result = remove_misleading_hints(results[name]) if name in results else None
            view = build_submission_view(files, challenge, result)
            challenge_results.append((challenge, result, view))
    return render_template(
        "staff_attempt.html",
        attempt=attempt,
        learner_id=author.learner,
        challenge_results=challenge_results,
        file_paths=sorted(files),
    )


@blueprint.get("/staff/attempts/<int(max=999999999):attempt_id>/file")
def download_file(attempt_id: int) -> Response:
    path = request.args["path"]
    stored_attempt = _load_attempt(attempt_id)
    if path not in stored_attempt.files:
        abort(404)
    return responses.send_download(path.rpartition("/")[2], stored_attempt.files[path])


def _get_requested_grade() -> AssignmentGrade:
    """A learner outside the user's sections is indistinguishable from a nonexistent one."""
    enrollment = assignment.find_enrollment(g.user, request.values["id"]) or abort(404)
    return assignment.compute_grade(enrollment)


def _load_unchanged_grade(adjustment_type: str, new_text: str) -> tuple[AssignmentGrade, str]:
    """The field `base` has the value that the form showed. Without it, any value is replaced."""
    grade, challenge_name = _get_requested_grade(), _get_requested_challenge_name()
    if (base_text := request.form.get("base")) is not None:
        adjustments.check_unchanged(grade, challenge_name, adjustment_type, base_text, new_text)
    return grade, challenge_name


def _load_attempt(attempt_id: int) -> StoredAttempt:
    attempt = assignment.find_attempt(g.user, attempt_id) or abort(404)
    return load_attempt(assignment.gradebook, attempt.id) or abort(404)


def _get_requested_challenge_name() -> str:
    """Return the challenge that the form adjusts, or "" for the assignment's total."""
    name = request.form.get("challenge", "")
    return name and get_challenge(name).name


def _parse_points(text: str) -> float | None:
    try:
        return float(text.replace(",", ".")) if text else None
    except ValueError:
        raise InputError(f"Points must be a number, not {text[:40]!r}.") from None
