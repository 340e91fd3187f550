"""The home page, sign-in and sign-out: the only views that accept anonymous requests."""

from flask import Blueprint, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from judge.storage.accounts import OWNER_ACCOUNT, PRACTICE_ACCOUNT, Account
from judge.storage.records import DEFAULT_ASSIGNMENT
from judge.web.guards import enforce_rate_limit, enter_assignment
from judge.web.site import course, site
from judge.web.views import assignment, term

blueprint = Blueprint("authentication", __name__)


@blueprint.get("/")
def show_home() -> ResponseReturnValue:
    if not g.account:
        return render_template("sign_in.html")
    if g.user.is_staff:
        endpoint = "term.list_assignments" if site.is_course else "staff.show_overview"
        return redirect(url_for(endpoint))
    if site.is_course:
        return term.render_term(g.account.id)
    enter_assignment(DEFAULT_ASSIGNMENT)
    return assignment.list_challenges()


@blueprint.route("/in/<token>", methods=["GET", "POST"])
def sign_in(token: str) -> ResponseReturnValue:
    account = site.accounts.find_by_link(token)
    if not account or not (user := course.find_user(account)):
        # Only invalid links are counted, so nobody can lock out a class that shares an IP address.
        enforce_rate_limit("invalid links", client_id=request.remote_addr or "unknown")
        abort(401, "This link is invalid. It may have been truncated, replaced or revoked.")
    if account == g.account:
        return redirect(url_for(".show_home"), 303)
    # Mail scanners fetch links, so an emailed link starts a session only on POST.
    if request.method != "POST" and account not in (OWNER_ACCOUNT, PRACTICE_ACCOUNT):
        return render_template("confirm_sign_in.html", display_name=user.name)
    start_session(account, is_permanent=request.method != "POST" or "remember" in request.form)
    return redirect(url_for(".show_home"), 303)


@blueprint.post("/out")
def sign_out() -> ResponseReturnValue:
    _end_session()
    return redirect(url_for(".show_home"), 303)


def start_session(account: Account, is_permanent: bool) -> None:
    """Replace this browser's session, unless the account is revoked."""
    enforce_rate_limit("sign-ins", client_id=str(account))
    with site.database.transaction():  # a concurrent revocation must not miss this session
        if site.accounts.is_revoked(account):
            abort(403, "Your access was revoked. Ask your instructor to restore it.")
        _end_session()
        session["token"] = site.accounts.start_session(account)
    session.permanent = is_permanent


def _end_session() -> None:
    site.accounts.end_session(session.get("token", ""))
    session.clear()
