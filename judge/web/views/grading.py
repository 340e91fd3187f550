"""Manual grading: an assignment's questions, one question's answers, and the grading page."""

import hashlib
import math

from flask import (
    Blueprint,
    Response,
    abort,
    flash,
    g,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from msgspec.structs import replace

from judge.course.policy import DEFAULT_REGRADE_WINDOW
from judge.course.rubrics import Assessment
from judge.errors import InputError
from judge.reports.answer_scores import describe_assessment
from judge.services.anonymity import mask_notebook
from judge.services.manual_grading import (
    AnswerState,
    QuestionGrading,
    list_questions,
)
from judge.services.policies import update_policy
from judge.services.regrade_requests import list_requests
from judge.submission.program import UnusableSubmissionError
from judge.submission.questions import get_question_prompt
from judge.web import grading_forms as forms
from judge.web import responses
from judge.web.grading_forms import build_question_url, load_grading
from judge.web.notebook_view import render_notebook
from judge.web.sanitized_markup import render_code_lines
from judge.web.site import assignment

blueprint = Blueprint("grading", __name__)
blueprint.add_app_template_global(build_question_url)
blueprint.add_app_template_global(describe_assessment)
blueprint.add_app_template_global(render_code_lines)

_ANSWER_PATH = "/staff/grading/<name>/answers/<int(max=999999999):attempt_id>"
_ROWS_PER_PAGE = 100


@blueprint.get("/staff/grading")
def show_questions() -> str:
    requests = list_requests(g.assignment, g.user)
    return render_template(
        "grading_questions.html",
        questions=list_questions(g.assignment, g.user),
        open_request_count=sum(not entry.request.response_time for entry in requests),
        default_window=DEFAULT_REGRADE_WINDOW,
    )


@blueprint.post("/staff/grading/settings")
def set_options() -> ResponseReturnValue:
    if not g.user.is_instructor:
        abort(403, "This page is for instructors.")
    is_anonymous, window = "anonymous" in request.form, forms.get_text("regrade_window") or None
    update_policy(
        assignment.gradebook,
        lambda policy: replace(policy, anonymous_grading=is_anonymous, regrade_window=window),
        g.user.name,
    )
    flash("Grading options saved.")
    return redirect(url_for(".show_questions"), 303)


@blueprint.get("/staff/grading/<name>/answers")
def list_answers(name: str) -> str:
    grading, status = load_grading(name), request.args.get("status", "")
    answers = [answer for answer in grading.answers if status in ("", answer.status)]
    if section := "" if grading.is_anonymous else request.args.get("section", ""):
        answers = [
            answer
            for answer in answers
            if any(section in entry.sections for entry in answer.attempt.enrollments)
        ]
    if (order := request.args.get("order", "")) in ("lowest", "highest"):
        sign = 1 if order == "lowest" else -1
        answers.sort(key=lambda answer: math.inf if answer.points is None else sign * answer.points)
    page_count = max(1, math.ceil(len(answers) / _ROWS_PER_PAGE))
    page_number = min(max(request.args.get("page", 1, int), 1), page_count)
    return render_template(
        "grading_answers.html",
        grading=grading,
        answers=answers[(page_number - 1) * _ROWS_PER_PAGE :][:_ROWS_PER_PAGE],
        filters={"status": status, "section": section, "order": order},
        page_number=page_number,
        page_count=page_count,
    )


@blueprint.get("/staff/grading/<name>/next")
def open_next_answer(name: str) -> ResponseReturnValue:
    grading = load_grading(name)
    if answer := grading.lease_next_answer(_get_session_id()):
        return redirect(build_question_url(".show_answer", grading, attempt_id=answer.attempt_id))
    flash(_describe_completion(grading))
    return redirect(build_question_url(".list_answers", grading))


@blueprint.get(_ANSWER_PATH)
def show_answer(name: str, attempt_id: int) -> Response:
    return _render_answer(*_load_answer(name, attempt_id))


@blueprint.post(_ANSWER_PATH)
def save_answer(name: str, attempt_id: int) -> ResponseReturnValue:
    grading, answer = _load_answer(name, attempt_id)
    action, notice = request.form.get("action", "save"), ""
    draft = grading.build_kept_assessment(answer) if action == "keep" else forms.parse_assessment()
    base_id = forms.parse_id(request.form["base"])
    target: AnswerState | None = None
    with assignment.gradebook.transaction():  # one commit for the grade and the next lease
        is_saved = grading.save_assessment(answer, draft, base_id)
        if is_saved and action in ("ungraded", "keep"):
            target = grading.lease_next_answer(_get_session_id(), answer)
    is_leased = target is not None
    if not is_saved:
        answer = grading.find_answer(attempt_id) or answer
        return _render_answer(grading, answer, draft, is_conflict=True)
    if action in ("ungraded", "keep"):
        if not target:
            notice = _describe_completion(grading)
        elif target.attempt_id == attempt_id:
            notice = "No other answer is waiting to be graded."
    elif offset := {"previous": -1, "next": 1}.get(action):
        target = grading.answers[(grading.get_index(answer) + offset) % len(grading.answers)]
    else:
        notice = "Saved."
    target = target or grading.find_answer(attempt_id) or answer
    if responses.is_fragment_request():
        return _render_answer(grading, target, notice=notice, is_leased=is_leased)
    if notice:
        flash(notice)
    return redirect(build_question_url(".show_answer", grading, attempt_id=target.attempt_id), 303)


@blueprint.post(f"{_ANSWER_PATH}/rubric")
def edit_rubric(name: str, attempt_id: int) -> Response:
    grading, _ = _load_answer(name, attempt_id)
    draft = forms.parse_assessment()
    grading.edit_rubric(list(forms.parse_entry_edits()), forms.parse_rubric_start())
    return _render_draft(grading, attempt_id, draft, "Rubric saved, and every answer rescored.")


@blueprint.post(f"{_ANSWER_PATH}/saved-comments")
def edit_saved_comments(name: str, attempt_id: int) -> Response:
    grading, _ = _load_answer(name, attempt_id)
    draft = forms.parse_assessment()
    if "delete" in request.form:
        grading.store.delete_saved_comment(grading.rubric, forms.parse_id(request.form["delete"]))
    elif draft.comment:
        grading.store.add_saved_comment(grading.rubric, draft.comment)
    else:
        raise InputError("Write a comment first, then save it for reuse.")
    return _render_draft(grading, attempt_id, draft, "Reusable comments updated.")


@blueprint.post(f"{_ANSWER_PATH}/lease")
def renew_lease(name: str, attempt_id: int) -> Response:
    grading, answer = _load_answer(name, attempt_id)
    grading.lease_answer(answer, _get_session_id())
    return Response(status=204, headers={"X-Fragment": "1"})


def _get_session_id() -> str:
    """Leases belong to sessions, because several people may share the instructor's account."""
    return hashlib.sha256(f"lease {session['token']}".encode()).hexdigest()[:32]


def _load_answer(name: str, attempt_id: int) -> tuple[QuestionGrading, AnswerState]:
    grading = load_grading(name)
    return grading, grading.find_answer(attempt_id) or abort(404)


def _describe_completion(grading: QuestionGrading) -> str:
    if any(map(grading.is_pending, grading.answers)):
        return "Other graders have the remaining answers open."
    return "Every answer is graded." if grading.answers else "There are no answers yet."


def _render_draft(
    grading: QuestionGrading, attempt_id: int, draft: Assessment, notice: str
) -> Response:
    """The draft stays unsaved and keeps its base, so that a later save still detects a conflict."""
    answer, base_id = grading.find_answer(attempt_id), forms.parse_id(request.form["base"])
    return _render_answer(grading, answer or abort(404), draft, notice, base_id=base_id)


def _render_notebook(grading: QuestionGrading, answer: AnswerState, data: bytes) -> Markup | None:
    try:
        if grading.is_anonymous:
            data = mask_notebook(data, lambda text: grading.mask_text(text, answer.attempt))
        return render_notebook("notebook.ipynb", data)
    except (UnusableSubmissionError, ValueError, RecursionError):
        return None


def _render_answer(
    grading: QuestionGrading,
    answer: AnswerState,
    draft: Assessment | None = None,
    notice: str = "",
    is_conflict: bool = False,
    base_id: int | None = None,
    is_leased: bool = False,
) -> Response:
    content = grading.load_content(answer.attempt_id)
    changed_grade = answer.changed_grade
    return responses.render_fragment(
        "grading_workspace",
        409 if is_conflict else 200,
        page_template="grading_answer.html",
        grading=grading,
        answer=answer,
        content=content,
        prompt=grading.question and get_question_prompt(grading.challenge, grading.question_id),
        notebook_html=content.notebook and _render_notebook(grading, answer, content.notebook),
        earlier_content=changed_grade and grading.load_content(changed_grade.attempt_id),
        draft=answer.assessment if draft is None else draft,
        base_id=answer.grade_id if base_id is None else base_id,
        other_grader="" if is_leased else grading.lease_answer(answer, _get_session_id()),
        notice=notice,
        is_conflict=is_conflict,
    )
