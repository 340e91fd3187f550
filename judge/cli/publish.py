"""`judge publish`."""

from pathlib import Path

import click

from judge.authoring.publish import publish_handout
from judge.cli.options import CHALLENGE, image_option, sandbox_option
from judge.comparison.display import format_count
from judge.errors import InputError
from judge.feedback.summary import format_points
from judge.grading.grader import Grader
from judge.progress import show_elapsed_time
from judge.spec.catalog import find_challenge
from judge.spec.model import Challenge


@click.command("publish")
@click.argument("names", metavar="CHALLENGE...", type=CHALLENGE, nargs=-1, required=True)
@click.option(
    "--out",
    "output_path",
    type=click.Path(path_type=Path),
    help="A new directory, or an earlier handout; with --gradescope, the zip.  "
    "[default: handouts/CHALLENGE, or CHALLENGE-autograder.zip]",
)
@click.option(
    "--gradescope",
    is_flag=True,
    help="Write a Gradescope autograder instead, for one or more challenges.",
)
@click.option("--learner", metavar="ID", default="", help="Draw the parameters for this learner.")
@sandbox_option
@image_option
def run_command(
    names: tuple[str, ...],
    output_path: Path | None,
    gradescope: bool,
    learner: str,
    sandbox: str,
    image: str | None,
) -> None:
    """Write the learners' handout: the statement, the starter and the visible cases."""
    challenges = list(map(find_challenge, names))
    if gradescope and learner:
        raise InputError("Gradescope identifies each learner, so --gradescope takes no --learner.")
    if gradescope:
        _write_autograder(challenges, output_path, sandbox, image)
    elif challenges[1:]:
        raise InputError("A handout contains one challenge. Only --gradescope takes several.")
    else:
        _write_handout(challenges[0], output_path, learner, sandbox, image)


def _write_handout(
    challenge: Challenge, output_path: Path | None, learner: str, sandbox: str, image: str | None
) -> None:
    output_path = output_path or Path("handouts", challenge.name)
    with Grader(sandbox, image=image) as grader, show_elapsed_time("Publishing"):
        handout = publish_handout(grader, challenge, output_path, learner)
    for note in handout.notes:
        click.echo(note, err=True)
    spec = handout.challenge.spec
    case_summary = format_count(handout.case_count, "visible case")
    hidden_summary = (
        f", and without {spec.hidden_remaining} hidden" if spec.hidden_remaining else ""
    )
    click.echo(f"Wrote {output_path} with {case_summary}{hidden_summary}.")
    click.echo(f"Learners run: judge start {output_path}")
    click.echo(f"and then: judge check {spec.file} -c {output_path}")


def _write_autograder(
    challenges: list[Challenge], output_path: Path | None, sandbox: str, image: str | None
) -> None:
    from judge.reports.gradescope.bundle import write_bundle

    if image:
        raise InputError("Gradescope builds its own image, so --gradescope cannot use --image.")
    names = [challenge.name for challenge in challenges]
    for challenge in challenges:
        if challenge.spec.hidden_remaining:
            raise InputError(f"{challenge.directory} is a handout. Publish the full challenge.")
        if names.count(challenge.name) > 1:
            raise InputError(f"Two of the challenges are named {challenge.name}.")
    if not output_path or output_path.suffix.lower() != ".zip":
        output_path = (output_path or Path()) / f"{names[0]}-autograder.zip"
    # A spec error is raised here, not on Gradescope.
    with Grader(sandbox, jobs=1) as grader, show_elapsed_time("Publishing"):
        max_score = sum(grader.get_suite(challenge).max_score for challenge in challenges)
    write_bundle(challenges, output_path)
    click.echo(f"Wrote {output_path}. It holds the answers: never give it to learners.")
    click.echo(f"Upload it to a Gradescope assignment worth {format_points(max_score)} points.")
    if manual_points := sum(
        question.manual_points
        for challenge in challenges
        for question in challenge.spec.questions.values()
    ):
        click.echo(f"Enable manual grading there for {format_points(manual_points)} more points.")
