"""`judge schema`."""

import click
import msgspec

from judge.spec.model import Spec


@click.command("schema")
def run_command() -> None:
    """Print the JSON Schema of challenge.yaml, for an editor."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(Spec)
    click.echo(msgspec.json.format(msgspec.json.encode(schema), indent=2))
