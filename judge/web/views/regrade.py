"""Reload an assignment's challenges, regrade it and list the score changes."""

from flask import Blueprint, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from judge.web import responses
from judge.web.site import assignment, site

blueprint = Blueprint("regrade", __name__)


@blueprint.route("/staff/regrade", methods=["GET", "POST"])
def handle_regrade() -> ResponseReturnValue:
    if request.method == "POST":
        site.start_regrade(g.assignment, g.user.name)
        return redirect(url_for(".handle_regrade"), 303)
    poll_url = url_for(".handle_regrade") if assignment.regrade.remaining_count else None
    return responses.render_fragment(
        "regrade", 202 if poll_url else 200, page_template="regrade.html", poll_url=poll_url
    )
