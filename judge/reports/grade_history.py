"""`judge history`: a learner's grade, then its attempts, results and adjustments by time."""

from collections.abc import Iterator
from datetime import datetime

from judge.course.attempts import get_unusable_reason
from judge.course.enrollments import Enrollment
from judge.course.model import Adjustment, AssignmentGrade, Attempt, ChallengeGrade, ResultRecord
from judge.course.policy import ResolvedPolicy
from judge.course.rubrics import Rubric
from judge.course.times import format_time
from judge.reports.answer_scores import describe_assessment, list_score_lines
from judge.reports.class_summary import escape_line, format_score
from judge.results import Versions
from judge.storage.audit import AuditLog
from judge.storage.gradebook import Gradebook
from judge.storage.manual_grades import ManualGradeStore
from judge.storage.regrade_requests import RegradeRequestStore
from judge.text import format_number


def render_history(
    gradebook: Gradebook,
    enrollment: Enrollment,
    grade: AssignmentGrade,
    challenge_filter: str | None,
) -> str:
    """If `challenge_filter` is not None, include only the challenge of that name."""
    policy = ResolvedPolicy(gradebook.get_policy())
    learner_label = " ".join(filter(None, (grade.learner, grade.name)))
    total = format_score(grade.total, grade.max_total)
    flags = ", overridden" * bool(grade.override) + ", excused" * grade.is_excused
    lines = [f"{learner_label}: {total}{flags}"]
    for name, challenge_grade in grade.challenge_grades.items():
        if challenge_filter in (None, name):
            explanations = _explain_grade(challenge_grade, policy, enrollment)
            score = format_score(challenge_grade.points, challenge_grade.max_points)
            lines.append(f"  {name}: {score}")
            lines += [f"    {explanation}" for explanation in explanations]
    lines.append("")
    for time, text in sorted(
        _list_events(gradebook, enrollment, policy, challenge_filter), key=lambda event: event[0]
    ):
        lines.append(f"{format_time(time, policy.zone)}  {text}")
    return "\n".join(map(escape_line, lines)).rstrip()


def _explain_grade(
    challenge_grade: ChallengeGrade, policy: ResolvedPolicy, enrollment: Enrollment
) -> Iterator[str]:
    result = challenge_grade.result
    if challenge_grade.attempt and result.status != "missing":
        yield f"attempt {challenge_grade.attempt.id} counts: {challenge_grade.selection_reason}"
    else:
        yield challenge_grade.selection_reason
    if result.score is not None:
        yield f"it scored {format_number(result.score)}"
    if reason := get_unusable_reason(result):
        yield reason
    elif failed_case_names := [case.name for case in result.cases if case.verdict != "passed"]:
        yield f"not passed: {', '.join(failed_case_names)}"
    if challenge_grade.manual_points is None and result.score is not None:
        yield "its manual questions are not graded yet"
    elif challenge_grade.manual_points:
        yield f"its manual questions scored {format_number(challenge_grade.manual_points)}"
    yield from list_score_lines(challenge_grade.answer_scores)
    yield from result.notes
    rules = policy.get_rules(enrollment.ids, enrollment.sections)
    if deadline := rules.get_deadline(result.challenge):
        yield f"due {format_time(deadline, policy.zone)}"
    if challenge_grade.lateness:
        yield challenge_grade.lateness + (
            f": {format_number(challenge_grade.penalty)} deducted"
            if challenge_grade.penalty
            else ""
        )
    if challenge_grade.override:
        yield f"overridden: {challenge_grade.override.reason}"
    if challenge_grade.weight != challenge_grade.max_points:
        yield f"worth {format_number(challenge_grade.weight)} in the total"


def _list_events(
    gradebook: Gradebook,
    enrollment: Enrollment,
    policy: ResolvedPolicy,
    challenge_filter: str | None,
) -> Iterator[tuple[datetime, str]]:
    for submitter in enrollment.submitters:
        for attempt in gradebook.get_attempts(submitter.id):
            if challenge_filter is None or challenge_filter in attempt.challenges:
                yield (
                    policy.get_submission_time(attempt),
                    _describe_attempt(attempt, gradebook, enrollment),
                )
        versions_by_key: dict[tuple[int, str], Versions] = {}
        for record in gradebook.get_result_history(submitter.id):
            key = record.attempt, record.result.challenge
            if challenge_filter in (None, record.result.challenge):
                yield record.time, _describe_result(record, versions_by_key.get(key))
            versions_by_key[key] = record.versions
    yield from list_manual_events(gradebook, enrollment, challenge_filter)
    for learner_id in enrollment.adjustment_ids:
        for adjustment in gradebook.get_adjustments(learner_id):
            if challenge_filter is None or adjustment.challenge in ("", challenge_filter):
                yield adjustment.time, _describe_adjustment(adjustment)


def list_manual_events(
    gradebook: Gradebook, enrollment: Enrollment, challenge_filter: str | None = None
) -> Iterator[tuple[datetime, str]]:
    """Yield every version of the manual grades, and every regrade request and response."""
    submitter_ids = [submitter.id for submitter in enrollment.submitters]
    store = ManualGradeStore(gradebook)
    rubrics = store.get_rubrics()
    for grade in store.get_grade_history(submitter_ids):
        if challenge_filter in (None, grade.challenge):
            rubric = rubrics.get((grade.challenge, grade.question), Rubric())
            subject = f"{grade.challenge} {grade.question or 'partial credit'}"
            action = "conflicting save" if grade.is_conflict else "graded"
            description = describe_assessment(grade.assessment, rubric)
            yield grade.time, f"{subject}: {action} by {grade.author}: {description}"
    requests = RegradeRequestStore(gradebook).get_requests(submitter_ids)
    requests = [request for request in requests if challenge_filter in (None, request.challenge)]
    current_details = set()
    for request in requests:
        subject = f"{request.challenge} {request.question}".rstrip()
        yield request.time, f'{subject}: regrade request by {request.learner}: "{request.text}"'
        if request.response_time:
            current_details.add(f"{subject}: {request.response}")
            response = f'response by {request.responder}: "{request.response}"'
            yield request.response_time, f"{subject}: {response}"
    for learner in {request.learner for request in requests}:
        for entry in AuditLog(gradebook.database).get_entries(gradebook.name, learner):
            subject, _, text = entry.detail.partition(": ")
            is_replaced = entry.action == "regrade response" and entry.detail not in current_details
            if is_replaced and challenge_filter in (None, subject.partition(" ")[0]):
                yield entry.time, f'{subject}: replaced response by {entry.author}: "{text}"'


def _describe_attempt(attempt: Attempt, gradebook: Gradebook, enrollment: Enrollment) -> str:
    action = "submitted" if attempt.submitted else "first seen"
    if attempt.learner != enrollment.learner:
        action += f" from {attempt.learner}"
    names = sorted(gradebook.read_files(attempt.id))
    file_list = ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
    return f"attempt {attempt.id} {action}: {file_list or 'no files'}"


def _describe_result(record: ResultRecord, previous_versions: Versions | None) -> str:
    result, versions = record.result, record.versions
    score = "" if result.score is None else f" {format_score(result.score, result.max_score)}"
    current_labels, previous_labels = (
        _format_versions(versions),
        _format_versions(previous_versions) if previous_versions else [],
    )
    changed_labels = ", ".join(label for label in current_labels if label not in previous_labels)
    action = (
        f"regraded ({f'now {changed_labels}' if changed_labels else 'a retry'})"
        if previous_versions
        else "graded"
    )
    text = f"attempt {record.attempt} {action}: {result.challenge} {result.status}{score}"
    return text if previous_versions else f"{text} ({changed_labels})"


def _format_versions(versions: Versions) -> list[str]:
    packages = (f"{name} {version}" for name, version in versions.packages.items())
    challenge = f"challenge {versions.challenge[:8]}"
    return [challenge, f"judge {versions.judge}", *packages, f"sandbox {versions.sandbox}"]


def _describe_adjustment(adjustment: Adjustment) -> str:
    target = adjustment.challenge or "the whole assignment"
    if adjustment.type == "override":
        action = (
            "override withdrawn"
            if adjustment.points is None
            else f"set to {format_number(adjustment.points)}"
        )
    else:
        action = f'comment "{adjustment.text}"' if adjustment.text else "comment withdrawn"
    attribution = f" by {adjustment.author}" if adjustment.author else ""
    return f"{target}: {action}{attribution}" + (
        f", because: {adjustment.reason}" if adjustment.reason else ""
    )
