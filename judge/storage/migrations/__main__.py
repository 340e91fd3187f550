"""`python -m judge.storage.migrations MESSAGE` writes the revision that tables.py needs."""

import sys

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine

from judge.storage.migrations import build_config


def write_revision(message: str) -> None:
    with create_engine("sqlite://").begin() as connection:
        config = build_config(connection)
        command.upgrade(config, "head")
        head = ScriptDirectory.from_config(config).get_current_head()
        revision = f"{int(head or 0) + 1:04}"
        command.revision(config, message, autogenerate=True, rev_id=revision)
    print(f'Review the new file, and set SCHEMA_REVISION = "{revision}" in tables.py.')


if __name__ == "__main__":
    write_revision(" ".join(sys.argv[1:]))
