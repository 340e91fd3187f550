"""The staff's queue of regrade requests."""

from flask import Blueprint, abort, flash, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from judge.services import regrade_requests
from judge.services.adjustments import EditConflictError
from judge.web import grading_forms as forms

blueprint = Blueprint("regrade_requests", __name__)


@blueprint.get("/staff/requests")
def list_requests() -> str:
    queue = regrade_requests.list_requests(g.assignment, g.user)
    return render_template("regrade_requests.html", queue=queue)


@blueprint.post("/staff/requests/<int(max=999999999):request_id>")
def respond_to_request(request_id: int) -> ResponseReturnValue:
    if not regrade_requests.find_request(g.assignment, g.user, request_id):
        abort(404)
    text, base_text = forms.get_text("text"), forms.get_text("base")
    try:
        regrade_requests.respond_to_request(g.assignment, g.user, request_id, text, base_text)
    except EditConflictError as error:
        return forms.render_edit_conflict(error, "text", url_for(".list_requests"))
    flash("Response sent.")
    return redirect(url_for(".list_requests"), 303)
