"""Map identifiers to the surrogate keys of the users who currently hold them."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Select, bindparam, select

from judge.storage.connection import Connector
from judge.storage.tables import users

IS_CURRENT_USER = users.c.retired_id == 0
# The parameters are `user_type` and `identifier`.
SELECT_USER_ID = select(users.c.id).where(
    IS_CURRENT_USER,
    users.c.type == bindparam("user_type"),
    users.c.identifier == bindparam("identifier"),
)
_SELECT_USER_IDS = select(users.c.identifier, users.c.id).where(
    IS_CURRENT_USER,
    users.c.type == bindparam("user_type"),
    users.c.identifier.in_(bindparam("keys")),
)


def find_user_id(connector: Connector, identifier: str, user_type: str = "learner") -> int | None:
    user_id: int | None = connector.fetch_value(
        SELECT_USER_ID, user_type=user_type, identifier=identifier
    )
    return user_id


def ensure_user(connector: Connector, identifier: str, user_type: str = "learner") -> int:
    """Return the user's id, creating the user if there is none."""
    return (
        find_user_id(connector, identifier, user_type)
        or ensure_users(connector, [identifier], user_type)[identifier]
    )


def ensure_users(
    connector: Connector, identifiers: Collection[str], user_type: str = "learner"
) -> dict[str, int]:
    with connector.transaction():
        user_ids = dict(connector.fetch_matches(_SELECT_USER_IDS, identifiers, user_type=user_type))
        new_identifiers = [name for name in dict.fromkeys(identifiers) if name not in user_ids]
        connector.insert_rows(
            users,
            [{"identifier": name, "type": user_type, "retired_id": 0} for name in new_identifiers],
        )
        user_ids.update(
            connector.fetch_matches(_SELECT_USER_IDS, new_identifiers, user_type=user_type)
        )
    return user_ids


class LearnerQuery:
    """A statement that joins `users`, built once for every learner, for one and for several."""

    def __init__(self, statement: Select[*tuple[Any, ...]]) -> None:
        self.for_all = statement.where(IS_CURRENT_USER)
        learners = self.for_all.where(users.c.type == "learner")
        self.for_one = learners.where(users.c.identifier == bindparam("learner"))
        self.for_several = learners.where(users.c.identifier.in_(bindparam("keys")))
