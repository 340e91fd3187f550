"""A learner's requests to regrade one question, and the staff's queue of them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from judge.course.enrollments import Enrollment
from judge.course.rubrics import (
    PROGRAM_QUESTION,
    AnswerScore,
    RegradeRequest,
    format_question_label,
)
from judge.course.times import add_duration
from judge.errors import InputError
from judge.services.adjustments import EditConflictError
from judge.services.anonymity import mask_names
from judge.services.answer_index import AnswerContent, load_answer_content
from judge.services.learner_records import LearnerRecords
from judge.services.site_assignments import SiteAssignment
from judge.services.site_users import SiteUser
from judge.spec.model import Challenge
from judge.storage.audit import AuditLog
from judge.storage.manual_grades import ManualGradeStore
from judge.storage.regrade_requests import RegradeRequestStore

MAX_REQUESTS_PER_QUESTION = 5


class QuestionReview(NamedTuple):
    """What a learner sees of one question after release."""

    id: str  # PROGRAM_QUESTION for the automatic score as a whole
    label: str
    points: float | None
    max_points: float
    score: AnswerScore | None  # the rubric items and comments
    content: AnswerContent | None
    requests: list[RegradeRequest]
    window_end: datetime | None  # None if regrade requests are turned off
    refusal: str  # why no request can be made now; empty if one can


class QueuedRequest(NamedTuple):
    request: RegradeRequest
    enrollment: Enrollment | None  # None in anonymous grading
    text: str
    response: str
    question_label: str
    grading_question: str  # the question whose rubric changes the disputed score


def format_request_subject(challenge: Challenge | None, question_id: str) -> str:
    if question_id == PROGRAM_QUESTION:
        return "Automatic score"
    question = challenge.spec.questions.get(question_id) if challenge else None
    return format_question_label(question_id, question.title if question else "")


class GradeReview:
    """One learner's grade for one challenge. `grade` is None until it is released."""

    def __init__(self, assignment: SiteAssignment, learner: str, challenge: Challenge) -> None:
        self._assignment, self._learner, self._challenge = assignment, learner, challenge
        self._store = RegradeRequestStore(assignment.gradebook)
        self.record = LearnerRecords(assignment, learner).by_challenge[challenge.name]
        self.grade = self.record.grade

    def list_questions(self) -> Iterator[QuestionReview]:
        grade, challenge, gradebook = self.grade, self._challenge, self._assignment.gradebook
        if not (grade and grade.attempt and grade.result.score is not None):
            return
        submitter_ids = self._assignment.definition.get_submitter_ids(self._learner)
        requests = [
            request
            for request in self._store.get_requests(submitter_ids)
            if request.challenge == challenge.name
            and (request.learner == self._learner or self._is_own(request))
        ]
        start_times = [self.record.release, grade.attempt.stored]
        start_times.append(self._store.get_release_change_time())
        answer_grades = ManualGradeStore(gradebook).get_current_grades(submitter_ids)
        scores = {score.question: score for score in grade.answer_scores}
        points = {entry.id: (entry.score, entry.max_score) for entry in grade.result.questions}
        points |= {id: (score.points, score.max_points) for id, score in scores.items()}
        if PROGRAM_QUESTION in scores or any(not case.question for case in grade.result.cases):
            automatic_score = grade.result.score + grade.partial_credit
            points[PROGRAM_QUESTION] = automatic_score, grade.result.max_score
        for id, (earned_points, max_points) in points.items():
            score, content = scores.get(id), None
            if score and (id or score.line_comments):
                content = load_answer_content(gradebook, challenge, id, grade.attempt)
            grading_times = [
                entry.time
                for entry in answer_grades
                if (entry.challenge, entry.question) == (challenge.name, id)
            ]
            window_end = self._compute_window_end(max(filter(None, start_times + grading_times)))
            own_requests = [request for request in requests if request.question == id]
            refusal = _get_refusal(earned_points, own_requests, window_end)
            label = format_request_subject(challenge, id)
            yield QuestionReview(
                id,
                label,
                earned_points,
                max_points,
                score,
                content,
                own_requests,
                window_end,
                refusal,
            )

    def add_request(self, question_id: str, text: str) -> None:
        if not text:
            raise InputError("Explain what you think was graded incorrectly.")
        gradebook, name = self._assignment.gradebook, self._challenge.name
        with gradebook.transaction():
            review = next(
                (entry for entry in self.list_questions() if entry.id == question_id), None
            )
            if not (review and self.grade and self.grade.attempt):
                raise InputError("You have no released grade for that question.")
            if review.refusal:
                raise InputError(review.refusal)
            attempt_id, now = self.grade.attempt.id, datetime.now(UTC)
            request = RegradeRequest(self._learner, attempt_id, name, question_id, text, now)
            self._store.add_request(request)
            _add_audit_entry(self._assignment, "regrade request", self._learner, request, text)

    def _is_own(self, request: RegradeRequest) -> bool:
        """True for a request on the learner's own attempt that was made under an earlier id."""
        return any(entry.attempt.id == request.attempt_id for entry in self.record.entries)

    def _compute_window_end(self, start: datetime) -> datetime | None:
        policy = self._assignment.resolve_policy()
        window = policy.regrade_window
        if window is None or isinstance(window, datetime):
            return window
        return add_duration(start, window, policy.zone)


def list_requests(assignment: SiteAssignment, user: SiteUser) -> list[QueuedRequest]:
    """Return the requests of the learners whom `user` may access, oldest first."""
    is_anonymous, queue = assignment.resolve_policy().policy.anonymous_grading, []
    for request in RegradeRequestStore(assignment.gradebook).get_requests():
        enrollment = assignment.find_enrollment(user, request.learner)
        if not enrollment and (attempt := assignment.gradebook.get_attempt(request.attempt_id)):
            is_known = request.learner in assignment.definition.course.enrollments
            enrollment = None if is_known else assignment.find_author(user, attempt.learner)
        if not enrollment or not (challenge := assignment.challenges.get(request.challenge)):
            continue
        question = challenge.spec.questions.get(request.question)
        queue.append(
            QueuedRequest(
                request,
                None if is_anonymous else enrollment,
                mask_names(request.text, [enrollment] * is_anonymous),
                mask_names(request.response, [enrollment] * is_anonymous),
                format_request_subject(challenge, request.question),
                request.question if question and question.manual else PROGRAM_QUESTION,
            )
        )
    return queue


def find_request(assignment: SiteAssignment, user: SiteUser, id: int) -> RegradeRequest | None:
    requests = (entry.request for entry in list_requests(assignment, user))
    return next((request for request in requests if request.id == id), None)


def respond_to_request(
    assignment: SiteAssignment, user: SiteUser, request_id: int, text: str, base_text: str
) -> None:
    """`base_text` is the response that the form showed. Raise EditConflictError if it changed."""
    if not text:
        raise InputError("Write a response for the learner.")
    with assignment.gradebook.transaction():
        if not (request := find_request(assignment, user, request_id)):
            raise InputError(f"There is no regrade request {request_id}.")
        if request.response not in (base_text, text):
            raise EditConflictError(request.response, request.responder)
        RegradeRequestStore(assignment.gradebook).set_response(request_id, text, user.name)
        _add_audit_entry(assignment, "regrade response", user.name, request, text)


def _get_refusal(
    points: float | None, requests: list[RegradeRequest], window_end: datetime | None
) -> str:
    if window_end is None:
        return "This assignment takes no regrade requests."
    if points is None:
        return "You can request a regrade once this question is graded."
    if any(request.response_time is None for request in requests):
        return "Your request is waiting for a response."
    if window_end < datetime.now(UTC):
        return "The window for regrade requests has closed."
    if len(requests) >= MAX_REQUESTS_PER_QUESTION:
        return f"The limit is {MAX_REQUESTS_PER_QUESTION} regrade requests for a question."
    return ""


def _add_audit_entry(
    assignment: SiteAssignment, action: str, author: str, request: RegradeRequest, text: str
) -> None:
    detail = f"{request.challenge} {request.question}".rstrip() + f": {text}"
    audit_log = AuditLog(assignment.gradebook.database)
    audit_log.add_entry(action, author, assignment.name, request.learner, detail)
