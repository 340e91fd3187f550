"""`judge history`."""

from pathlib import Path

import click

from judge.cli.gradebook_options import (
    assignment_option,
    challenge_option,
    course_option,
    database_option,
    out_option,
    print_notes,
)
from judge.reports.grade_history import render_history
from judge.services.assignment_lookup import open_assignment
from judge.services.history import save_attempts
from judge.services.lookup import find_learner


@click.command("history")
@click.argument("learner")
@click.option(
    "--save",
    "save_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also copy each attempt's files into this directory.",
)
@challenge_option
@assignment_option
@course_option
@out_option
@database_option
def run_command(
    learner: str,
    save_directory: Path | None,
    challenge: str | None,
    assignment_name: str | None,
    course_path: Path | None,
    output_directory: Path,
    database_url: str | None,
) -> None:
    """Show a grade's history: every attempt, result, override and comment.

    LEARNER is an id, an email address or a name.
    """
    with open_assignment(output_directory, database_url, course_path, assignment_name) as opened:
        gradebook = opened.gradebook
        print_notes(*opened.notes)
        lookup = find_learner(gradebook, learner, opened.assignment)
        challenge_name = lookup.resolve_challenge_name(challenge) if challenge else None
        grade = lookup.compute_grade(gradebook)
        click.echo(render_history(gradebook, lookup.enrollment, grade, challenge_name))
        if save_directory:
            print_notes(*save_attempts(gradebook, lookup.enrollment, save_directory))
