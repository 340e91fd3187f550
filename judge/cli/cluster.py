"""`judge cluster`: the certificates, scheduler and workers for `judge grade --cluster`."""

from pathlib import Path

import click

from judge.cli.extras import require_extra
from judge.cli.options import certificates_option, jobs_option


@click.group("cluster")
def run_command() -> None:
    """Grade on several machines."""


@run_command.command("certificates")
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def create_certificates(directory: Path) -> None:
    """Create the TLS certificates that every machine needs."""
    with require_extra("cluster"):
        from judge.cluster.tls import make_certificates

    make_certificates(directory)
    click.echo(f"Copy {directory} to each machine. Whoever holds it can run code on all of them.")


@run_command.command("scheduler")
@click.argument("address")
@certificates_option
def start_scheduler(address: str, certificates: Path | None) -> None:
    """Run the scheduler, listening at ADDRESS (host:port)."""
    with require_extra("cluster"):
        from judge.cluster.nodes import run_scheduler

    run_scheduler(address, certificates, click.echo)


@run_command.command("worker")
@click.argument("address")
@certificates_option
@jobs_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    help="The port to listen on.  [default: any]",
)
def start_worker(address: str, certificates: Path | None, jobs: int | None, port: int) -> None:
    """Run a worker for the scheduler at ADDRESS."""
    with require_extra("cluster"):
        from judge.cluster.nodes import run_worker
    from judge.grading.grader import get_cpu_count

    run_worker(address, certificates, jobs or get_cpu_count(), port, click.echo)
