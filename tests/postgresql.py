"""A PostgreSQL server that the test session starts. Without one, tests skip unless CI is set."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

_database_numbers = itertools.count()


def find_server_directory():
    initdb = shutil.which("initdb")
    candidates = [Path(initdb)] if initdb else Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.resolve().parent for path in candidates), default=None)


@pytest.fixture(scope="session")
def postgresql_server():
    """Yield a URL template for a server that listens only on a private Unix socket."""
    if (binary_directory := find_server_directory()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    import psycopg

    # pytest's own directories are private to this user, and too long for a socket path.
    with tempfile.TemporaryDirectory(prefix="judge-postgresql-", dir="/tmp") as directory:
        options = {"cwd": directory, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # the server refuses to run as root
            options |= {"user": "nobody", "group": 65534, "extra_groups": []}
            shutil.chown(directory, "nobody")
        initdb = [binary_directory / "initdb", "--username=judge", "--auth=trust", "--no-sync"]
        subprocess.run([*initdb, "--encoding=UTF8", "--locale=C", "data"], check=True, **options)
        settings = ["listen_addresses=", f"unix_socket_directories={directory}", "fsync=off"]
        command = [binary_directory / "postgres", "-D", "data", *(f"--{item}" for item in settings)]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            url_template = f"postgresql://judge@/{{}}?host={directory}"
            try:
                for retries_left in reversed(range(600)):
                    try:
                        psycopg.connect(url_template.format("postgres")).close()
                        break
                    except psycopg.OperationalError:
                        if not retries_left or server.poll() is not None:
                            raise
                        time.sleep(0.05)
                yield url_template
            finally:
                server.send_signal(signal.SIGQUIT)  # an immediate shutdown, with no checkpoint


@pytest.fixture(scope="session")
def create_postgresql_database(postgresql_server):
    import psycopg

    def create_database(options=""):
        name = f"course_{next(_database_numbers)}"
        with psycopg.connect(postgresql_server.format("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return postgresql_server.format(name)

    return create_database


@pytest.fixture
def postgresql_url(create_postgresql_database):
    """The URL of an empty database."""
    return create_postgresql_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite, and then the URL of an empty PostgreSQL database."""
    return request.getfixturevalue("postgresql_url") if request.param == "postgresql" else None
