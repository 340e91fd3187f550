"""Views that edit a course: add and remove assignments, and change the grading scheme."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from msgspec.structs import replace

from judge.course.definition import AssignmentSpec, CourseSpec
from judge.errors import InputError
from judge.services.course_edits import update_assignment, update_course
from judge.web import settings_forms
from judge.web.site import course, site

blueprint = Blueprint("course_settings", __name__, url_prefix="/staff")

NEW_ASSIGNMENT_FIELDS = (
    *("name", "title", "category", "challenges"),
    *("opens", "deadline", "timezone", "duration"),
)


@blueprint.route("/assignments/new", methods=["GET", "POST"])
def add_assignment() -> ResponseReturnValue:
    fields = {name: request.form.get(name, "").strip() for name in NEW_ASSIGNMENT_FIELDS}
    if request.method != "POST":
        fields["timezone"] = course.spec.timezone or ""
        return render_template("new_assignment.html", fields=fields)

    def build_assignment(existing_assignment: AssignmentSpec | None) -> AssignmentSpec:
        if existing_assignment:
            raise InputError(f"name: there is already an assignment {fields['name']}.")
        defaults = AssignmentSpec(challenges=[]).replace_policy(course.spec.defaults)
        return settings_forms.apply_assignment_fields(
            defaults, settings_forms.get_changed_fields({})
        )

    try:
        site.check_challenges(settings_forms.parse_lines(fields["challenges"]))
        update_assignment(site.database, fields["name"], build_assignment, g.user.name)
    except InputError as error:
        flash(f"Nothing was created.\n{error}", "error")
        return render_template("new_assignment.html", fields=fields), 400
    flash("Assignment created. These are its settings.")
    return redirect(url_for("settings.edit_policy", assignment=fields["name"]), 303)


@blueprint.post("/assignments/remove")
def remove_assignment() -> ResponseReturnValue:
    removed_assignment = course.assignments.get(request.form["name"]) or abort(404)

    def remove_from_course(spec: CourseSpec) -> CourseSpec:
        assignments = dict(spec.assignments)
        assignments.pop(removed_assignment.name, None)
        return replace(spec, assignments=assignments)

    update_course(site.database, remove_from_course, g.user.name)
    site.audit_log.add_entry("assignment", g.user.name, removed_assignment.name, detail="removed")
    flash(f"{removed_assignment.title} is removed. Its submissions are kept.")
    return redirect(url_for("term.list_assignments"), 303)


@blueprint.route("/scheme", methods=["GET", "POST"])
def edit_course() -> ResponseReturnValue:
    fields = settings_forms.build_course_fields(course.spec)
    if request.method != "POST":
        return render_template("grading_scheme.html", fields=fields, original_fields=fields)
    changes = settings_forms.get_changed_fields(fields)
    try:
        update_course(
            site.database,
            lambda spec: settings_forms.apply_course_fields(spec, changes),
            g.user.name,
        )
    except InputError as error:
        flash(f"Nothing was changed.\n{error}", "error")
        original_fields = settings_forms.get_original_fields(fields)
        return render_template(
            "grading_scheme.html", fields=fields | request.form, original_fields=original_fields
        ), 400
    if detail := "; ".join(f"{name}: {changes[name]}" for name in fields if name in changes):
        site.audit_log.add_entry("grading scheme", g.user.name, detail=detail)
    flash("Grading scheme saved. It now applies to every grade.")
    return redirect(url_for(".edit_course"), 303)
