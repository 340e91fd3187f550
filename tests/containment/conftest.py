"""Every test here runs in both sandboxes, as root and as an ordinary user."""

import os
import sys

import pytest

from tests.conftest import require_backend

if sys.platform == "linux":
    from tests.containment.judges import JudgeProcess, build_unprivileged_options
    from tests.engine import remove_interpreter_image

    CURRENT_USER = "user" if os.getuid() else "root"
else:
    collect_ignore_glob = ["*.py"]


@pytest.fixture(scope="session")
def get_judge():
    processes = {}

    def get_process(backend, user_type):
        require_backend(backend)
        if user_type == "root" and os.getuid():
            pytest.skip("The tests are not run as root.")
        if (backend, user_type) not in processes:
            needs_other_user = user_type == "user" and not os.getuid()
            processes[backend, user_type] = JudgeProcess(
                backend, build_unprivileged_options(backend) if needs_other_user else {}
            )
        return processes[backend, user_type]

    yield get_process
    for judge in processes.values():
        judge.close()
        if judge.backend == "docker" and judge.python != sys.executable:
            remove_interpreter_image(judge.python, judge.options["env"])


@pytest.fixture(params=["native-root", "native-user", "docker-root", "docker-user"])
def judge(request, get_judge):
    return get_judge(*request.param.split("-"))


@pytest.fixture(params=["native", "docker"])
def current_user_judge(request, get_judge):
    """As the user who runs the tests. The tests that disable guards use this."""
    return get_judge(request.param, CURRENT_USER)


@pytest.fixture
def native_judge(get_judge):
    return get_judge("native", CURRENT_USER)
