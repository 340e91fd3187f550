"""Named JSON documents that belong to the course or to one assignment."""

import json
from typing import TypeVar

from msgspec import convert, to_builtins
from sqlalchemy import Table, bindparam, select

from judge.storage.connection import Connector

T = TypeVar("T")


class SettingsTable:
    """`key` has a value for each primary key column of the table."""

    def __init__(self, table: Table) -> None:
        self._table = table
        conditions = [column == bindparam(column.name) for column in table.primary_key]
        self._select_body = select(table.c.body).where(*conditions)

    def read_value(self, connector: Connector, value_type: type[T], default: T, **key: object) -> T:
        body = connector.fetch_value(self._select_body, **key)
        return default if body is None else convert(json.loads(body), value_type, str_keys=True)

    def write_value(self, connector: Connector, value: object, **key: object) -> bool:
        """Return whether the stored document changed."""
        # A path that is not UTF-8 holds lone surrogates, which only this encoder round-trips.
        body = json.dumps(to_builtins(value, str_keys=True))
        with connector.transaction():
            if connector.fetch_value(self._select_body, **key) == body:
                return False
            connector.upsert_rows(self._table, [{**key, "body": body}], update=["body"])
        return True
