"""`judge new`."""

from pathlib import Path

import click

from judge.authoring.scaffold import create_challenge
from judge.cli.options import CHALLENGE
from judge.spec.catalog import find_challenge


@click.command("new")
@click.argument("name")
@click.option(
    "--from", "original", metavar="CHALLENGE", type=CHALLENGE, help="Start from a copy of this one."
)
def run_command(name: str, original: str | None) -> None:
    """Scaffold challenges/NAME, with a new random seed."""
    challenge = create_challenge(name, find_challenge(original) if original else None)
    click.echo(f"Created {Path('challenges', name)}:")
    for file in sorted(challenge.files):
        click.echo(f"  {file}")
    if original:
        click.echo(f"Until you change the task, every correct answer to {original} passes it too.")
    click.echo(f"Edit these files, starting with reference.py, then run: judge verify {name}")
