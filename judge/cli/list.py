"""`judge list`."""

import click

from judge.spec.catalog import read_all_specs
from judge.text import escape_control_characters


@click.command("list")
def run_command() -> None:
    """List the challenges in ./challenges and those installed, in teaching order."""
    specs, errors = read_all_specs()
    rows = [("Challenge", "File", "Title")]
    rows += [
        (escape_control_characters(name), spec.file, escape_control_characters(spec.title))
        for name, spec in specs.items()
    ]
    name_width, file_width = (max(len(row[column]) for row in rows) for column in (0, 1))
    for index, (name, file, title) in enumerate(rows):
        click.secho(
            f"{name:{name_width}}  {file:{file_width}}  {title}".rstrip(), bold=index == 0 or None
        )
    for name, error in errors.items():
        click.echo(f"\n{escape_control_characters(name)} cannot be read:\n{error}", err=True)
    if errors:
        raise SystemExit(2)
