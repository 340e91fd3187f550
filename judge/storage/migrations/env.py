"""Alembic executes this file to run or generate revisions."""

from typing import Literal

from alembic import context
from alembic.autogenerate.api import AutogenContext
from sqlalchemy import TypeDecorator

from judge.storage.tables import VERSION_TABLE, metadata


def render_column_type(
    item_type: str, item: object, autogen_context: AutogenContext
) -> str | Literal[False]:
    if not isinstance(item, TypeDecorator):
        return False
    autogen_context.imports.add("from judge.storage import columns")
    return f"columns.{type(item).__name__}()"


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,  # SQLite alters a table by recreating it
    render_item=render_column_type,
)
context.run_migrations()
