"""A learner's personal token for `judge submit`, and the confirmation of receipts."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.services.receipts import Receipt, find_receipt
from judge.web.site import site

blueprint = Blueprint("account", __name__)


@blueprint.get("/token")
def show_token() -> str:
    _require_learner()
    creation_time = site.accounts.get_api_token_time(g.account)
    return render_template("token.html", token=None, creation_time=creation_time)


@blueprint.post("/token")
def create_token() -> str:
    _require_learner()
    return render_template("token.html", token=site.accounts.issue_api_token(g.account))


@blueprint.post("/token/revoke")
def revoke_token() -> ResponseReturnValue:
    _require_learner()
    site.accounts.revoke_api_token(g.account)
    flash("Your token is revoked.")
    return redirect(url_for(".show_token"), 303)


@blueprint.get("/receipt")
def confirm_receipt() -> ResponseReturnValue:
    code = request.args.get("code", "")
    receipt = find_receipt(site, g.user, code)
    attempt_url = receipt and _build_attempt_url(receipt)
    html = render_template("receipt.html", code=code, receipt=receipt, attempt_url=attempt_url)
    return html, 404 if code and not receipt else 200


def _require_learner() -> None:
    if g.user.is_staff:
        abort(403, "Only learners can submit, so only they have tokens.")


def _build_attempt_url(receipt: Receipt) -> str:
    attempt, assignment_name = receipt.attempt, receipt.assignment.name
    if g.user.is_staff:
        return url_for("staff.show_attempt", assignment=assignment_name, attempt_id=attempt.id)
    return url_for(
        "submissions.show_attempt",
        assignment=assignment_name,
        name=attempt.challenges[0],
        attempt_id=attempt.id,
    )
