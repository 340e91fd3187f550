"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class ChallengeName(click.types.StringParamType):
    """A name or a directory, which the shell can complete."""

    name = "challenge"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[Any]:
        from click.shell_completion import CompletionItem

        from judge.spec.catalog import find_challenge_directories

        names = [
            CompletionItem(name)
            for name in find_challenge_directories()
            if name.startswith(incomplete)
        ]
        return names or [CompletionItem(incomplete, type="dir")]


CHALLENGE = ChallengeName()
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
sandbox_option = click.option(
    "--sandbox",
    type=click.Choice(["auto", "docker", "native", "none"]),
    default="auto",
    show_default=True,
    help="Where the code runs. 'none' confines nothing: use it for your own code only.",
)
image_option = click.option(
    "--image", metavar="NAME", help="Your own Docker image, with Python, numpy and pyseccomp."
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 256), help="Sandboxes to run at once.  [default: one per core]"
)
CLUSTER_HELP = "Grade on the workers of this scheduler."


def build_certificates_option(parameter_name: str) -> Callable[[Any], Callable[..., Any]]:
    return click.option(
        "--certificates",
        parameter_name,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="The directory from 'judge cluster certificates'.",
    )


certificates_option = build_certificates_option("certificates")


def check_cluster_options(
    address: str | None, certificate_directory: Path | None, jobs: int | None, image: str | None
) -> None:
    if address is None and certificate_directory:
        raise click.UsageError("--certificates needs --cluster.")
    if address is not None and (jobs or image):
        raise click.UsageError("--jobs and --image are for this machine: not with --cluster.")


def build_challenges_option(help_text: str) -> Callable[[Any], Any]:
    return click.option(
        "-c",
        "--challenge",
        "names",
        metavar="CHALLENGE",
        type=CHALLENGE,
        multiple=True,
        help=help_text,
    )
