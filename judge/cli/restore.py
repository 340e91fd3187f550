"""`judge restore`."""

from pathlib import Path

import click

from judge.cli.gradebook_options import database_option
from judge.cli.options import EXISTING_FILE
from judge.text import escape_control_characters


@click.command("restore")
@click.argument("archive_path", metavar="ARCHIVE", type=EXISTING_FILE)
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@database_option
def run_command(archive_path: Path, directory: Path, database_url: str | None) -> None:
    """Restore an ARCHIVE from `judge backup` into a new or empty DIRECTORY.

    With --database, the gradebook goes into that empty PostgreSQL database.
    """
    from judge.services.backups import restore_backup

    manifest = restore_backup(archive_path, directory, database_url)
    message = (
        f"Restored the backup of {manifest.created:%Y-%m-%d %H:%M} UTC, from judge "
        f"{manifest.judge_version}. Its --out is {directory / manifest.output_directory}."
    )
    click.echo(escape_control_characters(message))
