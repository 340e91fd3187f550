"""One assignment's regrade requests. A row keeps both the request and its response."""

from datetime import UTC, datetime

from sqlalchemy import func, select

from judge.course.rubrics import RegradeRequest
from judge.storage.records import Learners
from judge.storage.scope import IS_IN_ASSIGNMENT, LEARNER_ATTEMPTS, AssignmentScope
from judge.storage.tables import audit_log, regrade_requests
from judge.storage.users import LearnerQuery

_FIELDS = RegradeRequest.__struct_fields__
_REQUESTS = LearnerQuery(
    select(*regrade_requests.c[_FIELDS])
    .select_from(LEARNER_ATTEMPTS.join(regrade_requests))
    .where(IS_IN_ASSIGNMENT)
    .order_by(regrade_requests.c.id)
)


class RegradeRequestStore:
    def __init__(self, scope: AssignmentScope) -> None:
        self._scope = scope

    def get_requests(self, submitters: Learners = None) -> list[RegradeRequest]:
        """Return the requests about the attempts of `submitters`, oldest first."""
        return [RegradeRequest(*row) for row in self._scope.fetch_rows(_REQUESTS, submitters)]

    def add_request(self, request: RegradeRequest) -> None:
        row = {field: getattr(request, field) for field in _FIELDS if field != "id"}
        self._scope.connector.insert_rows(regrade_requests, [row])

    def set_response(self, request_id: int, text: str, responder: str) -> None:
        update = regrade_requests.update().filter_by(id=request_id)
        self._scope.connector.execute(
            update.values(response=text, responder=responder, response_time=datetime.now(UTC))
        )

    def get_release_change_time(self) -> datetime | None:
        """Return when the policy's `release` was last set, such as by "Release now"."""
        statement = select(func.max(audit_log.c.time)).where(
            audit_log.c.assignment_id == self._scope.assignment_id,
            audit_log.c.action == "policy",
            audit_log.c.detail.startswith("release:"),
        )
        time: datetime | None = self._scope.connector.fetch_value(statement)
        return time
