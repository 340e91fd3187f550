"""`judge export`."""

import gc
from codecs import BOM_UTF8
from pathlib import Path

import click

from judge.cli.gradebook_options import database_option, out_option, print_notes
from judge.cli.options import EXISTING_FILE
from judge.progress import show_elapsed_time


@click.command("export")
@click.option("--course", "course_path", type=EXISTING_FILE, required=True, help="The course.yaml.")
@out_option
@database_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "json"]),
    default="csv",
    show_default=True,
)
@click.option(
    "--sheet",
    "sheet_path",
    type=EXISTING_FILE,
    help="Your LMS's gradebook export. A copy with every assignment filled in is written to --out.",
)
def run_command(
    course_path: Path,
    output_directory: Path,
    database_url: str | None,
    output_format: str,
    sheet_path: Path | None,
) -> None:
    """Print the term's grades: each learner's totals, percent and letter."""
    from judge.services.export_term import export_term

    gc.disable()  # collections would repeatedly scan a large class's rows, none of them garbage
    try:
        with show_elapsed_time("Exporting"):
            export = export_term(
                course_path, output_directory, database_url, output_format, sheet_path
            )
    finally:
        gc.enable()
    click.echo(export.content.removeprefix(BOM_UTF8), nl=False)  # it would corrupt a pipeline
    print_notes(*export.notes)
