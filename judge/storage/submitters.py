"""Read and write the identities under which an assignment's attempts were submitted."""

from msgspec.structs import replace
from sqlalchemy import bindparam, select

from judge.course.model import Submitter
from judge.storage.records import Learners
from judge.storage.scope import IS_IN_ASSIGNMENT, AssignmentScope
from judge.storage.tables import submitter_aliases, submitters, users
from judge.storage.users import LearnerQuery, ensure_users

_SUBMITTERS = LearnerQuery(
    select(
        submitters.c.id,
        users.c.identifier,
        *submitters.c["layout", "name", "email", "group_name"],
        *submitter_aliases.c["alias", "is_name"],
    )
    .select_from(users.join(submitters).outerjoin(submitter_aliases))
    .where(IS_IN_ASSIGNMENT)
    .order_by(submitters.c.id, submitter_aliases.c.position)
)
_DOWNLOAD_SUBMITTERS = LearnerQuery(_SUBMITTERS.for_all.where(submitters.c.layout != "web"))
_UPDATE_SUBMITTER = submitters.update().where(submitters.c.id == bindparam("row_id"))
_DELETE_ALIASES = submitter_aliases.delete().where(
    submitter_aliases.c.submitter_id == bindparam("row_id")
)


def read_submitters(
    scope: AssignmentScope, learners: Learners, downloads_only: bool = False
) -> dict[int, Submitter]:
    """Return submitters by row id, in insertion order."""
    stored: dict[int, Submitter] = {}
    rows = scope.fetch_rows(_DOWNLOAD_SUBMITTERS if downloads_only else _SUBMITTERS, learners)
    for row_id, learner, layout, name, email, group, alias, is_name in rows:
        submitter = stored.get(row_id) or Submitter(learner, layout, name, email, group=group)
        if is_name:
            submitter = replace(submitter, other_names=(*submitter.other_names, alias))
        elif alias is not None:
            submitter = replace(submitter, aliases=(*submitter.aliases, alias))
        stored[row_id] = submitter
    return stored


def write_submitters(scope: AssignmentScope, latest: dict[str, Submitter]) -> dict[str, int]:
    """Insert or update the submitters in the caller's transaction. Return row ids by learner."""
    connector, stored = scope.connector, read_submitters(scope, latest)
    row_ids = {submitter.id: row_id for row_id, submitter in stored.items()}
    changed = [latest[old.id] for old in stored.values() if old != latest[old.id]]
    added = [submitter for submitter in latest.values() if submitter.id not in row_ids]
    if not changed and not added:
        return row_ids
    connector.execute_many(
        _UPDATE_SUBMITTER,
        [{"row_id": row_ids[submitter.id], **_build_row(submitter)} for submitter in changed],
    )
    connector.execute_many(_DELETE_ALIASES, [{"row_id": row_ids[entry.id]} for entry in changed])
    user_ids = ensure_users(connector, [submitter.id for submitter in added])
    connector.insert_rows(
        submitters,
        [
            {"assignment_id": scope.assignment_id, "user_id": user_ids[submitter.id]}
            | _build_row(submitter)
            for submitter in added
        ],
    )
    row_ids.update((row[1], row[0]) for row in scope.fetch_rows(_SUBMITTERS, user_ids))
    connector.insert_rows(
        submitter_aliases,
        [
            {
                "submitter_id": row_ids[submitter.id],
                "position": position,
                "alias": alias,
                "is_name": position >= len(submitter.aliases),
            }
            for submitter in changed + added
            for position, alias in enumerate((*submitter.aliases, *submitter.other_names))
        ],
    )
    if changed:  # an added submitter is logged with its attempts
        scope.log_change()
    return row_ids


def _build_row(submitter: Submitter) -> dict[str, object]:
    return {
        "layout": submitter.layout,
        "name": submitter.name,
        "email": submitter.email,
        "group_name": submitter.group,
    }
