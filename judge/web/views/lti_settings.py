"""An instructor's views of the LMS connection: platforms, courses, matches and keys."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.errors import InputError
from judge.lms.lti.model import Platform, collect_origins, require_origin
from judge.services.lti import members
from judge.storage.lti_registrations import Context
from judge.web.lti_frames import lti
from judge.web.site import site
from judge.web.tables import ROWS_PER_PAGE

blueprint = Blueprint("lti_settings", __name__, url_prefix="/staff/lms")

PLATFORM_FIELDS = {
    "issuer": "Issuer (platform ID)",
    "client_id": "Client ID",
    "authorization_url": "Authentication request URL",
    "token_url": "Access token URL",
    "jwks_url": "Public keyset URL",
}
OPTIONAL_PLATFORM_FIELDS = {
    "deployment_id": "Deployment ID",
    "token_audience": "Access token audience",
    "frame_origin": "The LMS's address, if it differs from the issuer",
}


@blueprint.get("")
def show_settings() -> str:
    service = lti.platforms
    platforms = service.get_snapshot().platforms
    return render_template(
        "lti_settings.html",
        tool=service.tool,
        platforms=platforms,
        contexts=service.store.get_contexts().values(),
        registrations=service.store.get_registrations().values(),
        matches_by_platform={
            platform.id: members.EnrollmentEditor(site.database, platform).list_pending_matches()
            for platform in {entry.issuer: entry for entry in platforms.values()}.values()
        },
        max_rows=ROWS_PER_PAGE,
    )


@blueprint.post("/invitations")
def create_invitation() -> str:
    return render_template("lti_invitation.html", link=lti.platforms.create_invitation(g.user.name))


@blueprint.post("/registrations")
def answer_registration() -> ResponseReturnValue:
    if "decline" in request.form:
        lti.platforms.store.delete_registration(request.form["digest"])
        return _redirect_to_settings("The registration is declined.")
    platform = lti.platforms.approve_registration(request.form["digest"], g.user.name)
    return _redirect_to_settings(f"{platform.issuer} is registered. Now activate the tool there.")


@blueprint.route("/platforms/new", methods=["GET", "POST"])
def add_platform() -> ResponseReturnValue:
    labels = PLATFORM_FIELDS | OPTIONAL_PLATFORM_FIELDS
    values = {name: request.form.get(name, "").strip() for name in labels}
    if request.method == "POST":
        try:
            platform = _build_platform(values)
            lti.platforms.add_platform(platform, g.user.name)
            return _redirect_to_settings(f"{platform.issuer} is registered.")
        except InputError as error:
            flash(f"Nothing was changed.\n{error}", "error")
    html = render_template(
        "lti_manual.html",
        tool=lti.platforms.tool,
        labels=labels,
        values=values,
        required_names=PLATFORM_FIELDS,
    )
    return html, 400 if request.method == "POST" else 200


@blueprint.post("/platforms/remove")
def remove_platform() -> ResponseReturnValue:
    platform = _get_platform()
    lti.platforms.remove_platform(platform, g.user.name)
    return _redirect_to_settings(f"{platform.issuer} is removed.")


@blueprint.post("/courses/connect")
def connect_context() -> ResponseReturnValue:
    context = _get_context()
    lti.platforms.approve_context(context, g.user.name)
    return _sync_context(context, f"{context.title} is connected.")


@blueprint.post("/courses/sync")
def sync_context() -> ResponseReturnValue:
    context = _get_context()
    if not context.is_approved:
        abort(404)
    return _sync_context(context, f"{context.title} is synchronized.")


@blueprint.post("/courses/disconnect")
def disconnect_context() -> ResponseReturnValue:
    context = _get_context()
    lti.platforms.disconnect_context(context, g.user.name)
    return _redirect_to_settings(f"{context.title} is not connected.")


@blueprint.post("/matches")
def confirm_matches() -> ResponseReturnValue:
    """Confirm one member's `user` or, given `digest`, the exact matches that the page listed."""
    platform = _get_platform()
    with site.database.transaction():
        editor = members.EnrollmentEditor(site.database, platform)
        if "digest" in request.form:
            choices = members.select_exact_matches(editor.list_pending_matches())
            if members.compute_choices_digest(choices) != request.form["digest"]:
                raise InputError("The matches have changed. Reload the page and check them again.")
        else:
            choices = {request.form["subject"]: request.form["user"]}
        match_count = editor.confirm_matches(choices, g.user.name)
    return _redirect_to_settings(f"Members confirmed: {match_count}.")


@blueprint.post("/keys")
def rotate_keys() -> ResponseReturnValue:
    lti.platforms.rotate_keys(g.user.name)
    return _redirect_to_settings("The site now signs with its next key.")


@blueprint.context_processor
def add_template_functions() -> dict[str, object]:
    return {
        "select_exact_matches": members.select_exact_matches,
        "compute_choices_digest": members.compute_choices_digest,
    }


def _build_platform(values: dict[str, str]) -> Platform:
    frame_origin = values["frame_origin"] and require_origin(values["frame_origin"], "The address")
    return Platform(
        issuer=values["issuer"],
        client_id=values["client_id"],
        authorization_url=values["authorization_url"],
        token_url=values["token_url"],
        jwks_url=values["jwks_url"],
        token_audience=values["token_audience"],
        deployment_id=values["deployment_id"],
        frame_origins=collect_origins([frame_origin]),
    )


def _sync_context(context: Context, success_message: str) -> ResponseReturnValue:
    if lti.sync_context(context):  # the page displays the error
        return redirect(url_for(".show_settings"), 303)
    return _redirect_to_settings(success_message)


def _get_platform() -> Platform:
    platforms = lti.platforms.get_snapshot().platforms
    return platforms.get(request.form.get("platform", 0, int)) or abort(404)


def _get_context() -> Context:
    return lti.platforms.store.get_contexts().get(request.form.get("context", 0, int)) or abort(404)


def _redirect_to_settings(message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(".show_settings"), 303)
