"""Options and helpers shared by the commands that use a gradebook."""

import getpass
from pathlib import Path

import click

from judge.cli.options import CHALLENGE, EXISTING_FILE

out_option = click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="grades",
    show_default=True,
    help="The directory of the gradebook and the reports.",
)
database_option = click.option(
    "--database",
    "database_url",
    metavar="URL",
    envvar="JUDGE_DATABASE",
    help="A PostgreSQL database, as postgresql://user@host/name.  [default: SQLite in --out]",
)
course_option = click.option(
    "--course", "course_path", type=EXISTING_FILE, help="The course.yaml of a whole term."
)
assignment_option = click.option(
    "--assignment", "assignment_name", metavar="NAME", help="One of a course's assignments."
)
challenge_option = click.option(
    "-c",
    "--challenge",
    metavar="CHALLENGE",
    type=CHALLENGE,
    help="One of several challenges.  [default: the whole assignment]",
)


def print_notes(*notes: str) -> None:
    from judge.text import escape_control_characters

    for note in notes:
        click.echo(escape_control_characters(note), err=True)


def get_current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return ""
