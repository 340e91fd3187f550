"""`judge start`."""

from pathlib import Path

import click

from judge.authoring.start import write_starter_files
from judge.authoring.starters import get_starter_name
from judge.cli.options import CHALLENGE
from judge.spec.catalog import find_challenge


@click.command("start")
@click.argument("name", metavar="CHALLENGE", type=CHALLENGE)
@click.option("--learner", metavar="ID", default="", help="Draw the parameters for this learner.")
def run_command(name: str, learner: str) -> None:
    """Copy a challenge's starter, statement and data here. Your own files are never overwritten."""
    challenge = find_challenge(name)
    for path, is_new in write_starter_files(challenge, Path(), learner).items():
        click.echo(f"Wrote {path}" if is_new else f"Kept your {path}")
    click.echo(f"When you are ready, run: judge check {get_starter_name(challenge)} -c {name}")
