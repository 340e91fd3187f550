"""An assignment's settings: its policy, the release of its results and learners' accommodations."""

from collections import defaultdict
from functools import cache
from zoneinfo import available_timezones

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from judge.course.definition import AssignmentSpec
from judge.course.policy import Policy
from judge.errors import InputError
from judge.services.course_edits import update_assignment
from judge.services.policies import update_policy
from judge.web import settings_forms
from judge.web.settings_forms import Fields
from judge.web.site import assignment, course, site

blueprint = Blueprint("settings", __name__)

ATTEMPT_RULES = {"latest": "The latest", "best": "The best", "latest-on-time": "The latest on time"}
RELEASE_LABELS = {
    "": "At the deadline, if there is one",
    "immediately": "Immediately",
    "deadline": "At each learner's deadline",
    "time": "At a set time",
    "never": "Not yet",
}


@blueprint.route("/staff/settings", methods=["GET", "POST"])
def edit_policy() -> ResponseReturnValue:
    current_spec = assignment.spec.replace_policy(assignment.resolve_policy().policy)
    fields = settings_forms.build_assignment_fields(current_spec)
    if request.method != "POST":
        return _render_form(fields, fields)
    changes = settings_forms.get_changed_fields(fields)

    def edit_assignment(spec: AssignmentSpec | None) -> AssignmentSpec:
        return settings_forms.apply_assignment_fields(spec or abort(404), changes)

    try:
        if site.is_course:
            site.check_challenges(settings_forms.parse_lines(changes.get("challenges", "")))
            update_assignment(site.database, assignment.name, edit_assignment, g.user.name)
        else:
            update_policy(
                assignment.gradebook,
                lambda policy: edit_assignment(current_spec.replace_policy(policy)).policy,
                g.user.name,
            )
    except InputError as error:
        flash(f"Nothing was changed.\n{error}", "error")
        return _render_form(fields | request.form, settings_forms.get_original_fields(fields)), 400
    flash("Settings saved. They now apply to every grade.")
    return redirect(url_for(".edit_policy"), 303)


@blueprint.post("/staff/settings/release")
def set_release() -> ResponseReturnValue:
    release = "immediately" if request.form["release"] == "immediately" else "never"
    update_policy(
        assignment.gradebook, lambda policy: replace(policy, release=release), g.user.name
    )
    return redirect(url_for("staff.show_overview"), 303)


@blueprint.post("/staff/settings/extension")
def set_accommodations() -> ResponseReturnValue:
    """Change the fields that the form has or, if it has none, remove every accommodation."""
    learner, form = request.form["id"], request.form
    is_removal = not form.keys() & {"until", "extra_attempts", "extra_time", "excused"}
    if learner not in course.enrollments and learner not in _describe_accommodations():
        abort(404)

    def edit_entries(entries: dict[str, str], field: str) -> dict[str, str]:
        if not is_removal and field not in form:
            return entries
        edited_entries = entries | {learner: form.get(field, "").strip()}
        return {key: text for key, text in edited_entries.items() if text}

    def edit_accommodations(policy: Policy) -> Policy:
        counts = {key: str(count) for key, count in policy.extra_attempts.items()}
        excused = edit_entries(dict.fromkeys(policy.excused, "on"), "excused")
        return replace(
            policy,
            extensions=edit_entries(policy.extensions, "until"),
            extra_time=edit_entries(policy.extra_time, "extra_time"),
            extra_attempts={
                key: _parse_count(text)
                for key, text in edit_entries(counts, "extra_attempts").items()
            },
            excused=list(excused),
        )

    update_policy(assignment.gradebook, edit_accommodations, g.user.name)
    flash("Accommodations removed." if is_removal else "Accommodations saved.")
    url = url_for(".edit_policy") if is_removal else url_for("staff.show_learner", id=learner)
    return redirect(url, 303)


@blueprint.post("/staff/settings/exam-reset")
def reset_exam() -> ResponseReturnValue:
    enrollment = course.enrollments.get(request.form["id"]) or abort(404)
    assignment.gradebook.reset_exam(enrollment.learner, g.user.name)
    flash("The timer is reset. Their attempts are kept.")
    return redirect(url_for("staff.show_learner", id=enrollment.learner), 303)


def _render_form(fields: Fields, original_fields: Fields) -> str:
    return render_template(
        "settings.html",
        fields=fields,
        original_fields=original_fields,
        timezones=_list_timezones(),
        attempt_rules=ATTEMPT_RULES,
        release_modes=RELEASE_LABELS,
        is_picker_value=settings_forms.DATETIME_LOCAL_PATTERN.fullmatch,
        sections=sorted({*course.sections, *assignment.resolve_policy().policy.sections}),
        accommodations=_describe_accommodations(),
    )


@cache
def _list_timezones() -> list[str]:
    return sorted(available_timezones())


def _describe_accommodations() -> dict[str, list[str]]:
    """Return them by the policy's key for a learner: an id, email address, name or group."""
    policy, descriptions = assignment.resolve_policy().policy, defaultdict(list)
    for label, entries in (
        ("extension", policy.extensions),
        ("extra attempts", policy.extra_attempts),
        ("extra time", policy.extra_time),
        ("excused", dict.fromkeys(policy.excused, "")),
    ):
        for learner, value in entries.items():
            descriptions[learner].append(f"{label} {value}".strip())
    return descriptions


def _parse_count(text: str) -> int:
    if not text.isdecimal() or len(text) > 6:
        raise InputError(f"Extra attempts must be a whole number, not {text[:40]!r}.")
    return int(text)
