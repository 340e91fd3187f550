"""An assignment's front page: its challenges or, before a timed exam, the start button."""

from flask import Blueprint, abort, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from judge.course.rules import SubmissionRefusedError
from judge.services.learner_records import LearnerRecords
from judge.web.site import assignment

blueprint = Blueprint("assignment", __name__)


@blueprint.get("/challenges")
def list_challenges() -> str:
    if not g.user.is_staff and not g.access.is_visible:
        return render_template("exam_start.html")
    return render_template(
        "challenges.html",
        records=None if g.user.is_staff else LearnerRecords(g.assignment, g.account.id),
        visited_pages=assignment.progress.get_read_sections(g.account),
        drafted_challenges=assignment.progress.get_drafted_challenges(g.account),
    )


@blueprint.post("/start")
def start_exam() -> ResponseReturnValue:
    if g.user.is_staff:
        abort(403, "Staff can read an exam without starting it.")
    try:
        assignment.start_exam(g.account.id)
    except SubmissionRefusedError as error:
        abort(403, str(error))
    return redirect(url_for(".list_challenges"), 303)
