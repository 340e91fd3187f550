"""`judge serve`."""

import ipaddress
import re
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from judge.cli.extras import require_extra
from judge.cli.gradebook_options import course_option, database_option, out_option, print_notes
from judge.cli.oidc_options import oidc_options, read_oidc_settings
from judge.cli.options import (
    EXISTING_FILE,
    build_challenges_option,
    image_option,
    jobs_option,
    sandbox_option,
)
from judge.cli.site_grader import cluster_options, open_site_grader
from judge.course.policy import read_policy
from judge.errors import InputError
from judge.lms.rosters import read_roster
from judge.services.gradebooks import open_database
from judge.spec.catalog import find_challenge, load_all_challenges

LOOPBACK_HOSTS = ("127.0.0.1", "localhost")


@click.command("serve")
@build_challenges_option("A challenge to serve.  [default: all]")
@course_option
@out_option
@database_option
@click.option(
    "--roster", "roster_path", type=EXISTING_FILE, help="The class list. Omit for a practice site."
)
@click.option(
    "--policy",
    "policy_path",
    type=EXISTING_FILE,
    help="A policy file, instead of the settings form.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0: any free port.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--url", help="Where learners reach the site, such as https://judge.example.edu.")
@click.option(
    "--trusted-proxy",
    type=ipaddress.ip_address,
    metavar="IP",
    help="The address of a reverse proxy whose X-Forwarded-For names the client.",
)
@click.option("--log-requests", is_flag=True, help="Log each request on stderr, without secrets.")
@oidc_options
@sandbox_option
@image_option
@jobs_option
@cluster_options
def run_command(
    names: tuple[str, ...],
    course_path: Path | None,
    output_directory: Path,
    database_url: str | None,
    roster_path: Path | None,
    policy_path: Path | None,
    port: int,
    host: str,
    url: str | None,
    trusted_proxy: ipaddress.IPv4Address | ipaddress.IPv6Address | None,
    log_requests: bool,
    sandbox: str,
    image: str | None,
    jobs: int | None,
    cluster_address: str | None,
    certificate_directory: Path | None,
    **oidc_values: Any,
) -> None:
    """Run the web app: a practice site for you or, with --course or --roster, a class's site."""
    if course_path and (names or roster_path or policy_path):
        raise InputError(
            "--course cannot be combined with -c, --roster or --policy: the course's file has them."
        )
    is_class = bool(course_path or roster_path)
    _check_options(is_class, sandbox, host, url)
    oidc_settings = read_oidc_settings(is_class, **oidc_values)
    with require_extra("web"):
        from judge.web import request_log, server
        from judge.web.app import create_app
        from judge.web.links import write_new_links
        from judge.web.site import Site

    adopt_files = _read_course_files(course_path, names, policy_path, roster_path)
    with (
        server.open_listener(host, port) as listener,
        open_site_grader(sandbox, jobs, image, cluster_address, certificate_directory) as grader,
        open_database(output_directory, database_url) as database,
    ):
        grader.warm_up()
        print_notes(*adopt_files(database))
        url = url or f"http://127.0.0.1:{listener.getsockname()[1]}"
        site = Site(database, grader, url, is_class)
        app = create_app(site)
        if oidc_settings:
            from judge.web.oidc_client import enable_oidc

            enable_oidc(app, oidc_settings)
        if log_requests:
            request_log.enable_request_log(app)
        if new_links := write_new_links(site, output_directory):
            path, link_count = new_links
            click.echo(
                f"Sign-in links for {link_count} learners: {path}. Mail them, then delete it."
            )
        if pending_count := site.jobs.start():
            click.echo(f"Grading {pending_count} attempts that were waiting.", err=True)
        link = site.build_link(site.accounts.renew_link(site.host_account))
        click.echo(f"{'Staff sign in' if is_class else 'Your practice site is'} at {link}")
        click.echo(f"Serving with the {grader.backend_name} sandbox. Ctrl+C stops it.", err=True)
        proxy_address = str(trusted_proxy) if trusted_proxy else None
        with app.extensions["lti"].run_in_background() if site.is_course else nullcontext():
            server.run_server(app, listener, site.address.scheme, site.jobs.close, proxy_address)


def _read_course_files(
    course_path: Path | None,
    challenge_names: tuple[str, ...],
    policy_path: Path | None,
    roster_path: Path | None,
) -> Callable[[Any], list[str]]:
    """Validate the files before a gradebook is created. Return the function that stores them."""
    from judge.services import course_edits, policies

    if course_path:
        spec, roster = course_edits.read_course_file(course_path)
        return lambda database: course_edits.merge_course_file(database, course_path, spec, roster)
    challenges = [find_challenge(name) for name in challenge_names] or load_all_challenges()
    roster = read_roster(roster_path) if roster_path else None
    policy = read_policy(policy_path.read_bytes(), str(policy_path)) if policy_path else None

    def adopt_assignment(database: Any) -> list[str]:
        if not (roster or policy):  # a practice site does not change the gradebook's assignment
            names = [challenge.name for challenge in challenges]
            policies.check_same_assignment(database.get_gradebook(), names, has_new_policy=False)
        return course_edits.adopt_single_assignment(database, challenges, policy, roster)

    return adopt_assignment


def _check_options(is_class: bool, sandbox: str, host: str, url: str | None) -> None:
    if is_class and sandbox == "none":
        raise InputError("A class cannot be served with --sandbox none: it confines nothing.")
    if not is_class and (url or host not in LOOPBACK_HOSTS):
        raise InputError(
            "A practice site is for this machine alone. A class needs --course or --roster."
        )
    if host not in LOOPBACK_HOSTS and not url:
        raise InputError("With --host, give --url too: the address that learners will open.")
    if url is None:
        return
    if not re.fullmatch(r"https?://[a-zA-Z0-9.-]+(:\d{1,5})?/?", url):
        raise InputError("--url is a scheme and a host, such as https://judge.example.edu.")
    if url.startswith("http:") and urlsplit(url).hostname not in LOOPBACK_HOSTS:
        click.echo("Without https, others on the network can read links and submissions.", err=True)
