"""The Alembic environment. It is imported only when a migration is due."""

from pathlib import Path

from alembic.config import Config
from sqlalchemy import Connection


def build_config(connection: Connection | None = None) -> Config:
    """Migrations run inside the open transaction of `connection`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    config.set_main_option("file_template", "revision_%%(rev)s_%%(slug)s")
    return config
