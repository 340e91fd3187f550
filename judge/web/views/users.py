"""Views that manage access: the roster, the staff, sign-in links and the audit log."""

from flask import Blueprint, Response, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.course.model import RosterEntry
from judge.errors import InputError
from judge.services import course_edits, site_users
from judge.services.site_users import SiteUser, StaffRole
from judge.storage.accounts import Account
from judge.web import responses, tables
from judge.web.links import issue_unrevoked_links
from judge.web.site import course, site

blueprint = Blueprint("users", __name__, url_prefix="/staff")

LEARNER_FIELDS = ("id", "name", "email", "section", "group")
MAX_LOG_PAGE = 10**6


@blueprint.get("/people")
def list_users() -> str:
    return render_template(
        "users.html",
        page=tables.paginate_enrollments([course.enrollments[id] for id in course.learners]),
        learner_access=site.accounts.get_access_states("learner"),
        staff_access=site.accounts.get_access_states("staff"),
    )


@blueprint.post("/people/links")
def download_links() -> Response:
    site.audit_log.add_entry("link", g.user.name, detail="downloaded links.csv")
    return responses.send_download("links.csv", issue_unrevoked_links(site))


@blueprint.post("/people/link")
def replace_link() -> str:
    return _render_new_link(_get_requested_user().account)


@blueprint.post("/people/revoke")
def revoke_access() -> ResponseReturnValue:
    user = _get_requested_user()
    site.accounts.revoke_access(user.account)
    site.audit_log.add_entry("link", g.user.name, detail=f"revoked {user.account.id}")
    return _redirect_to_users(f"{user.name} is signed out, and their links are revoked.")


@blueprint.route("/people/learner", methods=["GET", "POST"])
def edit_learner() -> ResponseReturnValue:
    """Edit the learner with the query parameter `id` or, without one, add a learner."""
    is_new = "id" not in request.args
    entry = RosterEntry("") if is_new else course.learners.get(request.args["id"]) or abort(404)
    fields = {name: request.form.get(name, getattr(entry, name)).strip() for name in LEARNER_FIELDS}
    fields["id"] = request.args.get("id", fields["id"])
    if request.method != "POST":
        return render_template("roster_entry.html", fields=fields, is_new=is_new)
    try:
        if is_new and fields["id"] in course.learners:
            raise InputError(f"{fields['id']} is already on the roster.")
        course_edits.save_learner(site.database, **fields, author=g.user.name)
    except InputError as error:
        flash(f"Nothing was changed.\n{error}", "error")
        return render_template("roster_entry.html", fields=fields, is_new=is_new), 400
    if is_new and fields["id"] in site.get_course().learners:
        return _render_new_link(Account("learner", fields["id"]))
    return _redirect_to_users(f"{fields['name'] or fields['id']} is saved.")


@blueprint.post("/people/drop")
def drop_learner() -> ResponseReturnValue:
    user = course.find_user(Account("learner", request.form["id"])) or abort(404)
    course_edits.remove_learner(site.database, user.account.id, g.user.name)
    return _redirect_to_users(f"{user.name} is removed from the roster. Their work is kept.")


@blueprint.post("/people/staff")
def add_staff() -> str:
    sections = request.form.getlist("sections")
    return _render_new_link(
        site.add_staff(request.form["name"], _get_role(), sections, g.user.name)
    )


@blueprint.post("/people/role")
def set_staff_role() -> ResponseReturnValue:
    member = course.staff.get(request.form["id"]) or abort(404)
    role = None if "remove" in request.form else _get_role()
    sections = request.form.getlist("sections")
    site_users.set_staff_role(course.definition, member.account.id, role, sections, g.user.name)
    if role is None:
        site.accounts.revoke_access(member.account)
    return _redirect_to_users(f"{member.name} is {'saved' if role else 'removed from the staff'}.")


@blueprint.get("/log")
def show_audit_log() -> str:
    page_number = min(max(request.args.get("page", 1, int), 1), MAX_LOG_PAGE)
    page_size = tables.ROWS_PER_PAGE
    entries = site.audit_log.get_entries(limit=page_size + 1, offset=(page_number - 1) * page_size)
    return render_template(
        "audit_log.html",
        entries=entries[:page_size],
        page_number=page_number,
        has_older=len(entries) > page_size,
    )


def _render_new_link(account: Account) -> str:
    user = site.get_course().find_user(account) or abort(404)
    link = site.replace_link(account, requester=g.user)
    return render_template("new_link.html", display_name=user.name, link=link)


def _redirect_to_users(message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(".list_users"), 303)


def _get_role() -> StaffRole:
    return (
        "instructor" if request.form.get("staff_role", "instructor") == "instructor" else "grader"
    )


def _get_requested_user() -> SiteUser:
    account_id = request.form["id"]
    is_staff = request.form["role"] == "staff"
    return course.find_user(Account("staff" if is_staff else "learner", account_id)) or abort(404)
