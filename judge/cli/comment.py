"""`judge comment`."""

from pathlib import Path

import click

from judge.cli.gradebook_options import (
    assignment_option,
    challenge_option,
    course_option,
    database_option,
    get_current_user,
    out_option,
    print_notes,
)
from judge.services.adjustments import set_comment
from judge.services.assignment_lookup import open_assignment
from judge.services.exports import rewrite_outputs
from judge.services.lookup import find_learner
from judge.text import escape_control_characters


@click.command("comment")
@click.argument("learner")
@click.argument("text", required=False)
@click.option("--reason", default="", help="Why. Staff see it; the learner does not.")
@click.option("--clear", is_flag=True, help="Withdraw the comment, instead of giving TEXT.")
@challenge_option
@assignment_option
@course_option
@out_option
@database_option
def run_command(
    learner: str,
    text: str | None,
    reason: str,
    clear: bool,
    challenge: str | None,
    assignment_name: str | None,
    course_path: Path | None,
    output_directory: Path,
    database_url: str | None,
) -> None:
    """Leave a comment in a learner's feedback. It replaces the last one, and survives regrades.

    LEARNER is an id, an email address or a name.
    """
    if clear == bool(text and text.strip()):
        raise click.UsageError("Give either TEXT or --clear.")
    with open_assignment(output_directory, database_url, course_path, assignment_name) as opened:
        gradebook = opened.gradebook
        print_notes(*opened.notes)
        lookup = find_learner(gradebook, learner, opened.assignment)
        grade = lookup.compute_grade(gradebook)
        challenge_name = lookup.resolve_challenge_name(challenge)
        if clear and challenge is None and grade.comment:
            challenge_name = ""
        set_comment(gradebook, grade, challenge_name, text or "", get_current_user(), reason)
        action = "withdrawn" if clear else "recorded"
        click.echo(escape_control_characters(f"{grade.learner}: the comment is {action}."))
        print_notes(*rewrite_outputs(gradebook, lookup))
