"""Grade a group of answers at once: choose an action, preview it, apply it, and undo it."""

from flask import Blueprint, abort, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from judge.comparison.display import format_count
from judge.course.rubrics import Assessment
from judge.services import answer_groups
from judge.services.answer_groups import BatchOutcome
from judge.services.manual_grading import QuestionGrading
from judge.web import grading_forms as forms
from judge.web.grading_forms import build_question_url, load_grading

blueprint = Blueprint("answer_groups", __name__)


@blueprint.get("/staff/grading/<name>/groups")
def list_groups(name: str) -> str:
    grading = load_grading(name)
    return render_template(
        "answer_groups.html",
        grading=grading,
        groups=answer_groups.list_groups(grading),
        batches=answer_groups.list_batches(grading),
    )


@blueprint.route("/staff/grading/<name>/group", methods=["GET", "POST"])
def preview_action(name: str) -> str:
    grading = load_grading(name)
    groups = {group.id: group for group in answer_groups.list_groups(grading)}
    group = groups.get(request.args.get("id", "")) or abort(404)
    action = forms.parse_assessment()
    new_points = {
        answer.attempt_id: grading.compute_points(
            answer.attempt, answer_groups.combine_assessments(answer.assessment, action)
        )
        for answer in group.answers
    }
    return render_template(
        "answer_group.html",
        grading=grading,
        group=group,
        action=action,
        has_preview=action != Assessment(),
        new_points=new_points,
    )


@blueprint.post("/staff/grading/<name>/groups/apply")
def apply_action(name: str) -> ResponseReturnValue:
    grading = load_grading(name)
    pairs = (value.partition(":") for value in request.form.getlist("answer"))
    base_ids = {forms.parse_id(id): forms.parse_id(base_id) for id, _, base_id in pairs}
    if not any(map(grading.find_answer, base_ids)) and base_ids:
        abort(404)
    outcome = answer_groups.apply_action(grading, forms.parse_assessment(), base_ids)
    return _report_outcome(grading, "Applied to", outcome)


@blueprint.post("/staff/grading/<name>/groups/undo")
def undo_action(name: str) -> ResponseReturnValue:
    grading = load_grading(name)
    outcome = answer_groups.undo_batch(grading, request.form["batch"])
    return _report_outcome(grading, "Undone for", outcome)


def _report_outcome(
    grading: QuestionGrading, verb: str, outcome: BatchOutcome
) -> ResponseReturnValue:
    flash(f"{verb} {format_count(outcome.changed_count, 'answer')}.")
    if outcome.skipped_count:
        skipped_text = format_count(outcome.skipped_count, "answer")
        flash(f"Skipped {skipped_text} that changed in the meantime.", "warning")
    return redirect(build_question_url(".list_groups", grading), 303)
