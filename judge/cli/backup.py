"""`judge backup`."""

from pathlib import Path

import click

from judge.cli.gradebook_options import database_option, out_option, print_notes
from judge.text import escape_control_characters


@click.command("backup")
@click.argument("destination", type=click.Path(path_type=Path))
@out_option
@database_option
@click.option(
    "--include",
    "included_paths",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="Another file or directory to archive. Repeat it for several.",
)
def run_command(
    destination: Path,
    output_directory: Path,
    database_url: str | None,
    included_paths: tuple[Path, ...],
) -> None:
    """Archive the gradebook and the course's files. The site can keep running.

    DESTINATION is a new .tar.gz file, or a directory in which to create one.
    """
    from judge.services.backups import create_backup

    backup = create_backup(destination, output_directory, database_url, included_paths)
    print_notes(*backup.notes)
    path = escape_control_characters(str(backup.path))
    click.echo(f"Wrote {path}: the gradebook and {backup.file_count} of the course's files.")
