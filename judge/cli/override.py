"""`judge override`."""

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
from judge.errors import InputError
from judge.reports.class_summary import format_score
from judge.services.adjustments import ExtraCreditError, override_score
from judge.services.assignment_lookup import open_assignment
from judge.services.exports import rewrite_outputs
from judge.services.lookup import find_learner
from judge.text import escape_control_characters


def _parse_points(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> float | None:
    if text is None:
        return None
    if text.strip().startswith("+"):
        raise click.BadParameter(f"give the new score, not a change such as {text}.")
    try:
        return float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number.") from None


@click.command("override")
@click.argument("learner")
@click.argument("points", callback=_parse_points, required=False)
@click.option("--reason", required=True, help="Why. Staff see it; the learner does not.")
@click.option("--clear", is_flag=True, help="Withdraw the override, instead of giving POINTS.")
@click.option("--extra-credit", is_flag=True, help="Allow more than the maximum score.")
@challenge_option
@assignment_option
@course_option
@out_option
@database_option
def run_command(
    learner: str,
    points: float | None,
    reason: str,
    clear: bool,
    extra_credit: bool,
    challenge: str | None,
    assignment_name: str | None,
    course_path: Path | None,
    output_directory: Path,
    database_url: str | None,
) -> None:
    """Set a score manually. It is final: no penalty applies, and it survives regrades.

    LEARNER is an id, an email address or a name.
    """
    if clear == (points is not None):
        raise click.UsageError("Give either POINTS or --clear.")
    with open_assignment(output_directory, database_url, course_path, assignment_name) as opened:
        gradebook = opened.gradebook
        print_notes(*opened.notes)
        lookup = find_learner(gradebook, learner, opened.assignment)
        old_grade = lookup.compute_grade(gradebook)
        challenge_name = lookup.resolve_challenge_name(challenge)
        if clear and challenge is None and old_grade.override:
            challenge_name = ""
        author = get_current_user()
        try:
            override_score(
                gradebook, old_grade, challenge_name, points, reason, author, extra_credit
            )
        except ExtraCreditError as error:
            raise InputError(f"{error} To allow it, add --extra-credit.") from None
        new_grade = lookup.compute_grade(gradebook)
        old_total = format_score(old_grade.total, old_grade.max_total)
        new_total = format_score(new_grade.total, new_grade.max_total)
        message = f"{new_grade.learner}: the total was {old_total} and is now {new_total}."
        click.echo(escape_control_characters(message))
        if lookup.has_roster and new_grade.roster_entry is None:
            print_notes("They match no roster row, so this score is not in the sheet to upload.")
        print_notes(*rewrite_outputs(gradebook, lookup))
