"""The LMS views of every staff member: grade delivery, and the answer to a deep link."""

from collections import Counter, defaultdict

import msgspec
from flask import Blueprint, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadData

from judge.lms.lti.deep_linking import DeepLinkingRequest
from judge.lms.lti.model import LtiError, collect_origins
from judge.services.lti import launches
from judge.web.lti_frames import get_frame_origins, lti
from judge.web.tables import ROWS_PER_PAGE
from judge.web.views.lti import build_request_serializer

blueprint = Blueprint("lti_staff", __name__, url_prefix="/staff/lms")

MAX_PICKER_SECONDS = 3600


@blueprint.get("/grades")
def list_deliveries() -> str:
    rows = lti.grades.list_deliveries(g.user)
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.assignment][row.entry.status] += 1
    undelivered_rows = sorted(
        (row for row in rows if row.entry.status != "sent"),
        key=lambda row: (row.entry.status, row.assignment, row.name),
    )
    return render_template(
        "lti_grades.html",
        counts=counts,
        linked_names={item.assignment for item in lti.grades.outbox.get_line_items().values()},
        rows=undelivered_rows[:ROWS_PER_PAGE],
        undelivered_count=len(undelivered_rows),
    )


@blueprint.post("/grades")
def resend_scores() -> ResponseReturnValue:
    score_count = lti.grades.resend_scores(g.user, request.form.get("name"))
    flash(f"Grades queued to be sent again: {score_count}.")
    return redirect(url_for(".list_deliveries"), 303)


@blueprint.post("/selection")
def send_selection() -> str:
    try:
        body = build_request_serializer(g.account).loads(
            request.form.get("request", ""), max_age=MAX_PICKER_SECONDS
        )
    except BadData:
        raise LtiError("This page has expired. Select the content in the LMS again.") from None
    deep_linking = msgspec.convert(body, DeepLinkingRequest)
    names = [] if "cancel" in request.form else request.form.getlist("names")
    token = launches.sign_selection(lti.platforms, deep_linking, names)
    return_url = deep_linking.settings.deep_link_return_url
    g.form_origins = collect_origins([return_url, *get_frame_origins()])  # it may redirect
    return render_template("lti_post.html", action=return_url, fields={"JWT": token})
