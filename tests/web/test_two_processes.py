"""Two `judge serve` processes on one PostgreSQL database. The learners are invented."""

import contextlib
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from benchmarks.server import SiteClient, read_sign_in_links, run_server
from judge.storage.database import Database
from tests.engine import wait_until
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE

pytestmark = pytest.mark.native

# About 5 s for the twelve cases, and more than the response timeout for the visible ones.
SLOW_CODE = f"""{CORRECT_CODE}
import time
time.sleep(2.5)
compute_summary = residual_summary
def residual_summary(observed, predicted):
    time.sleep(0.2)
    return compute_summary(observed, predicted)
"""
SUBMIT_PATH = f"/c/{CHALLENGE_NAME}/submit"


@pytest.fixture
def sites(tmp_path, postgresql_url):
    """`start_server()` adds a process, and `sign_in(learner, server)` returns a client for one."""
    (tmp_path / "roster.csv").write_text("id\nada\nben\ncy\ndee\n")
    (tmp_path / "policy.yaml").write_text("release: immediately\nmax_attempts: 3\n")
    output_directory = tmp_path / "grades"
    options = ["-c", CHALLENGE_NAME, "--sandbox", "native", "--jobs", 1]
    options += ["--roster", tmp_path / "roster.csv", "--policy", tmp_path / "policy.yaml"]
    options += ["--out", output_directory, "--database", postgresql_url]
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(run_server(*options)) for _ in range(2)]
        database = stack.enter_context(Database(output_directory, postgresql_url))

        def sign_in(learner):
            client = SiteClient(read_sign_in_links(output_directory)[learner])
            clients = [client.copy_session(server.url) for server in servers]
            for opened_client in (client, *clients):
                stack.callback(opened_client.disconnect)
            return clients

        yield SimpleNamespace(servers=servers, gradebook=database.get_gradebook(), sign_in=sign_in)


def test_limits_and_polls_hold_across_processes(sites):
    clients = [client for _ in range(4) for client in sites.sign_in("ada")]
    with ThreadPoolExecutor(len(clients)) as pool:
        responses = pool.map(lambda client: client.post(SUBMIT_PATH, code=CORRECT_CODE), clients)
    assert [status for status, _ in responses].count(403) == len(clients) - 3
    wait_until(lambda: not sites.gradebook.get_pending_attempts())
    assert len(sites.gradebook.get_result_history("ada")) == 3

    first_client, second_client = sites.sign_in("ben")
    status, text = first_client.post(f"/c/{CHALLENGE_NAME}/run", code=SLOW_CODE)
    run_path = re.search(r'data-poll="(.+?)"', text)[1]
    assert "verdict passed" in second_client.poll_until_done(status, text)
    assert sites.sign_in("cy")[1].get(run_path)[0] == 404

    response = first_client.post(SUBMIT_PATH, code=SLOW_CODE)
    assert response[0] == 202
    assert "12 of 12 points" in second_client.poll_until_done(*response)
    assert len(sites.gradebook.get_result_history("ben")) == 1


def test_attempts_of_stalled_or_killed_process_are_graded_once(sites):
    stalled_process = sites.servers[0].process
    first_client, second_client = sites.sign_in("ada")
    response = first_client.post(SUBMIT_PATH, code=SLOW_CODE)
    assert response[0] == 202
    with sites.gradebook.transaction():  # so that the process does not stop inside its own
        stalled_process.send_signal(signal.SIGSTOP)
    try:
        assert "12 of 12 points" in second_client.poll_until_done(*response)
    finally:
        stalled_process.send_signal(signal.SIGCONT)
    assert first_client.poll_until_done(*response)  # it finishes the job whose lease it has lost
    assert len(sites.gradebook.get_result_history("ada")) == 1

    clients = [sites.sign_in(learner) for learner in ("ben", "cy")]
    with ThreadPoolExecutor(2) as pool:  # one job is running, and the other is in the long lane
        responses = list(
            pool.map(lambda pair: pair[0].post(SUBMIT_PATH, code=SLOW_CODE + "x = 1"), clients)
        )
    stalled_process.kill()
    assert len(sites.gradebook.get_pending_attempts()) == 2
    for (_, second_client), response in zip(clients, responses, strict=True):
        assert "12 of 12 points" in second_client.poll_until_done(*response)
    assert [len(sites.gradebook.get_result_history(name)) for name in ("ben", "cy")] == [1, 1]
