"""Views for editing, running and submitting code, and for a learner's own attempts."""

from collections.abc import Callable
from functools import partial

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judge.course.model import Attempt
from judge.feedback.redact import for_learner
from judge.grading.custom_inputs import list_input_forms
from judge.grading.ungraded_runs import run_cases, run_custom_inputs
from judge.repair.eligibility import explain_result, is_explanation_pending
from judge.services.receipts import build_receipt
from judge.spec.model import Challenge
from judge.submission.program import Submission
from judge.web import attempts, responses, starter_files, uploads
from judge.web.background_runs import Fragment
from judge.web.guards import enforce_rate_limit
from judge.web.lesson_pages import get_lesson_pages
from judge.web.line_markers import find_error_markers, find_result_markers
from judge.web.site import assignment, background_runs, get_challenge, site
from judge.web.submission_view import build_submission_view

blueprint = Blueprint("submissions", __name__)
blueprint.add_app_template_filter(find_result_markers, "line_markers")


@blueprint.get("/c/<name>/code")
def show_editor(name: str) -> str:
    challenge = get_challenge(name)
    site.grader.warm_up(challenge)
    is_notebook = starter_files.is_notebook(challenge)
    starter_code = "" if is_notebook else starter_files.read_starter(challenge).decode()
    draft = assignment.progress.get_draft(g.account, name)
    return render_template(
        "editor.html",
        challenge=challenge,
        task_sections=get_lesson_pages(challenge).task_sections,
        is_notebook=is_notebook,
        starter_code=starter_code,
        starter_name=starter_files.get_starter_name(challenge),
        data_paths=starter_files.list_data_paths(challenge),
        has_archive=starter_files.has_archive(challenge),
        parameters=starter_files.format_parameters(challenge),
        input_forms=list_input_forms(challenge, starter_files.get_submitter_id()),
        code=starter_code if draft is None else draft,
        record=None if g.user.is_staff else attempts.load_record(challenge),
    )


@blueprint.get("/c/<name>/files/<path:path>")
def download_file(name: str, path: str) -> Response:
    challenge = get_challenge(name)
    if path == starter_files.get_starter_name(challenge):
        return responses.send_download(path, starter_files.read_starter(challenge))
    if path not in starter_files.list_data_paths(challenge):
        abort(404)
    content = starter_files.read_data_file(challenge, path)
    return responses.send_download(path.rpartition("/")[2], content)


@blueprint.get("/c/<name>/files.zip")
def download_archive(name: str) -> Response:
    challenge = get_challenge(name)
    if not starter_files.has_archive(challenge):
        abort(404)
    enforce_rate_limit("runs")
    return responses.send_download(f"{name}.zip", starter_files.build_archive(challenge))


@blueprint.post("/c/<name>/draft")
def save_draft(name: str) -> Response:
    _save_editor_text(get_challenge(name))
    return Response(status=204, headers={"X-Fragment": "1"})


@blueprint.post("/c/<name>/run")
def run_code(name: str) -> Response:
    challenge = get_challenge(name)
    enforce_rate_limit("runs")
    _save_editor_text(challenge)
    submission = Submission(
        starter_files.get_submitter_id(), uploads.get_submitted_files(challenge)
    )
    prepare_run = _prepare_custom_run if "custom" in request.form else _prepare_case_run
    build_fragment = prepare_run(challenge, submission)
    return responses.render_run(
        background_runs.start_run(g.account, build_fragment, challenge.digest)
    )


@blueprint.get("/runs/<run_id>")
def show_run_result(run_id: str) -> Response:
    return responses.render_run(run_id)


@blueprint.post("/c/<name>/submit")
def submit_code(name: str) -> ResponseReturnValue:
    challenge = get_challenge(name)
    if g.user.is_staff:
        abort(403, "Staff can run code, but only learners can submit it.")
    enforce_rate_limit("submissions")
    files = uploads.get_submitted_files(challenge)
    attempt = attempts.submit_files(challenge, files, partial(_save_editor_text, challenge))
    if responses.is_fragment_request():
        return _render_attempt(challenge, attempt)
    return redirect(url_for(".show_attempt", name=name, attempt_id=attempt.id), 303)


@blueprint.get("/c/<name>/attempts/<int(max=999999999):attempt_id>")
def show_attempt(name: str, attempt_id: int) -> ResponseReturnValue:
    challenge, attempt = get_challenge(name), assignment.find_attempt(g.user, attempt_id)
    if g.user.is_staff or not attempt or name not in attempt.challenges:
        abort(404)
    return _render_attempt(challenge, attempt)


def _prepare_case_run(challenge: Challenge, submission: Submission) -> Callable[[], Fragment]:
    grader, visible_only = site.grader, not (g.user.is_staff and "hidden" in request.form)
    task = partial(run_cases, submission=submission, visible_only=visible_only)

    def build_fragment() -> Fragment:
        run = grader.run_task(challenge, task)
        context = {"challenge": challenge, "result": run.result, "outputs": run.outputs}

        def add_explanation() -> Fragment:
            result = explain_result(grader, challenge, submission, run.result, visible_only)
            return Fragment("run_result", context | {"result": for_learner(result)})

        is_pending = is_explanation_pending(challenge, run.result)
        return Fragment("run_result", context, add_explanation if is_pending else None)

    return build_fragment


def _prepare_custom_run(challenge: Challenge, submission: Submission) -> Callable[[], Fragment]:
    grader, case_index = site.grader, request.form.get("custom", -1, int)
    input_forms = {
        form.case_index: form for form in list_input_forms(challenge, submission.learner)
    }
    if case_index not in input_forms:
        abort(400, "This page is out of date, so nothing was run. Reload it and try again.")
    texts = {
        name: request.form.get(f"input:{case_index}:{name}", "").replace("\r\n", "\n")
        for name in input_forms[case_index].examples
    }
    task = partial(run_custom_inputs, submission=submission, case_index=case_index, texts=texts)

    def build_fragment() -> Fragment:
        run = grader.run_task(challenge, task)
        markers = find_error_markers(run.file, [run.error, *run.notes])
        return Fragment("custom_run", {"run": run, "markers": markers})

    return build_fragment


def _save_editor_text(challenge: Challenge) -> None:
    if "code" in request.form:
        assignment.progress.save_draft(g.account, challenge.name, uploads.get_editor_text())


def _render_attempt(challenge: Challenge, attempt: Attempt) -> Response:
    state = attempts.wait_for_grading(challenge, attempt)
    attempt_url = url_for(".show_attempt", name=challenge.name, attempt_id=attempt.id)
    if state.is_pending and request.method == "GET" and responses.is_fragment_request():
        # The page keeps its placeholder, so a poll need not load the learner's record.
        return responses.render_fragment("pending", 202, poll_url=attempt_url, text="Grading…")
    record, attempt_record, result, is_pending = attempts.load_feedback(challenge, attempt, state)
    view = None
    if not responses.is_fragment_request():
        files = assignment.gradebook.read_files(attempt.id)
        view = build_submission_view(files, challenge, result)
    return responses.render_fragment(
        "attempt",
        202 if is_pending else 200,
        page_template="attempt.html",
        challenge=challenge,
        record=record,
        attempt_record=attempt_record,
        result=result,
        view=view,
        receipt_code=build_receipt(site, g.assignment, attempt).code,
        poll_url=attempt_url if is_pending else None,
        follow_up_url=attempt_url if result and is_explanation_pending(challenge, result) else None,
    )
