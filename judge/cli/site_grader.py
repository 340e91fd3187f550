"""The options of `judge serve` that select where submissions run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from judge.cli.extras import require_extra
from judge.cli.options import CLUSTER_HELP, build_certificates_option, check_cluster_options
from judge.grading.grader import Grader, get_cpu_count
from judge.services.fair_queue import MIN_SANDBOX_COUNT


def cluster_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the parameters `cluster_address` and `certificate_directory`."""
    add_address = click.option("--cluster", "cluster_address", metavar="ADDRESS", help=CLUSTER_HELP)
    return add_address(build_certificates_option("certificate_directory")(command))


def open_site_grader(
    sandbox: str,
    jobs: int | None,
    image: str | None,
    cluster_address: str | None,
    certificate_directory: Path | None,
) -> Grader:
    check_cluster_options(cluster_address, certificate_directory, jobs, image)
    if cluster_address is None:
        return Grader(sandbox, max(jobs or get_cpu_count(), MIN_SANDBOX_COUNT), image)
    with require_extra("cluster"):
        from judge.cluster.site_grader import ClusterSiteGrader

    print_message = partial(click.echo, err=True)
    return ClusterSiteGrader(cluster_address, certificate_directory, sandbox, print_message)
