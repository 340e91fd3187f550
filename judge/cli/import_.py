"""`judge import`."""

from pathlib import Path

import click
import msgspec

from judge.cli.options import image_option, jobs_option, sandbox_option
from judge.grading.grader import Grader
from judge.importers.report import ChallengeReport
from judge.progress import show_elapsed_time
from judge.reports.import_report import format_challenge, format_summary
from judge.services.import_sources import import_sources
from judge.text import escape_control_characters, escape_json_controls


@click.command("import")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    "output_directory",
    metavar="DIRECTORY",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The challenge's directory or, for a course, the directory of its challenges.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The format of the report.",
)
@sandbox_option
@image_option
@jobs_option
def run_command(
    source: Path,
    output_directory: Path,
    output_format: str,
    sandbox: str,
    image: str | None,
    jobs: int | None,
) -> None:
    """Convert Otter, nbgrader, Exercism, Kattis or pytest assignments into challenges."""

    def print_challenge(report: ChallengeReport) -> None:
        if output_format == "text":
            erase_progress()
            click.echo(escape_control_characters("\n".join(format_challenge(report))) + "\n")

    with show_elapsed_time("Importing") as erase_progress:
        report = import_sources(
            source, output_directory, lambda: Grader(sandbox, jobs, image), print_challenge
        )
    if output_format == "json":
        click.echo(escape_json_controls(msgspec.json.encode(report)))
    else:
        click.echo(escape_control_characters("\n".join(format_summary(report))))
    raise SystemExit(int(any(challenge.error for challenge in report.challenges)))
