"""The JSON routes of `judge submit`. They accept a personal token, and never a session cookie."""

import msgspec
from flask import Blueprint, Response, abort, g, request

from judge.services.receipts import Receipt, build_receipt, find_receipt
from judge.services.submission_targets import find_target
from judge.services.submit_protocol import RECEIPTS_PATH, SUBMISSIONS_PATH, SubmissionReport
from judge.submission.program import Submission
from judge.web import attempts, uploads
from judge.web.guards import enforce_rate_limit, enter_assignment
from judge.web.site import get_challenge, site
from judge.web.times import format_local_time

blueprint = Blueprint("api", __name__)


@blueprint.post(SUBMISSIONS_PATH)
def submit_files() -> Response:
    enforce_rate_limit("submissions")
    files = uploads.read_uploads() or abort(400, "The request has no file.")
    assignment, challenge, _ = find_target(
        g.course,
        g.account.id,
        Submission(g.account.id, files, main_file=next(iter(files))),
        request.form.get("assignment", ""),
        request.form.get("challenge", ""),
    )
    enter_assignment(assignment.name)
    challenge = get_challenge(challenge.name)
    uploads.check_files(files, challenge)
    return _send_report(build_receipt(site, g.assignment, attempts.submit_files(challenge, files)))


@blueprint.get(f"{RECEIPTS_PATH}/<code>")
def show_report(code: str) -> Response:
    receipt = find_receipt(site, g.user, code) or abort(404, "You have no such receipt.")
    enter_assignment(receipt.assignment.name)
    return _send_report(receipt)


def _send_report(receipt: Receipt) -> Response:
    challenge = get_challenge(receipt.attempt.challenges[0])
    state = attempts.wait_for_grading(challenge, receipt.attempt)
    record, entry, result, is_pending = attempts.load_feedback(challenge, receipt.attempt, state)
    report = SubmissionReport(
        receipt=receipt.code,
        learner=receipt.learner_name,
        assignment=receipt.assignment.name,
        challenge=challenge.name,
        attempt_number=entry.number,
        received=format_local_time(entry.time, with_seconds=True),
        lateness=entry.lateness,
        attempts_left=record.attempts_left,
        pending=is_pending,
        held=not record.released,
        release=format_local_time(record.release)
        if record.release and not record.released
        else None,
        result=None if is_pending else result,
    )
    status = 202 if is_pending else 200
    return Response(msgspec.json.encode(report), status, mimetype="application/json")
