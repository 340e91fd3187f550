"""`judge serve --cluster` with a real scheduler and workers, on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchmarks.server import SiteClient, read_sign_in_links, run_server
from judge.cluster.site_grader import ClusterSiteGrader
from judge.execution.time_budget import TimeBudgetExceeded, limit_sandbox_time
from judge.spec.catalog import find_challenge
from judge.storage.gradebook import Gradebook
from tests.cluster.test_cluster import certificates, scheduler, start_node  # noqa: F401
from tests.conftest import build_submission
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE
from tests.web.test_two_processes import SLOW_CODE

pytestmark = pytest.mark.native


def test_site_grades_on_workers_through_long_jobs_and_lost_worker(
    tmp_path,
    certificates,  # noqa: F811
    scheduler,  # noqa: F811
    start_node,  # noqa: F811
):
    first_worker = start_node("worker", scheduler.address, "--jobs", "1")
    (tmp_path / "roster.csv").write_text("id\nada\nben\ncy\n")
    (tmp_path / "policy.yaml").write_text("release: immediately\n")
    output_directory = tmp_path / "grades"
    options = ["-c", CHALLENGE_NAME, "--sandbox", "native", "--out", output_directory]
    options += ["--roster", tmp_path / "roster.csv", "--policy", tmp_path / "policy.yaml"]
    options += ["--cluster", scheduler.address, "--certificates", certificates]
    with run_server(*options), Gradebook(output_directory) as gradebook:
        ada, ben, cy = map(SiteClient, read_sign_in_links(output_directory).values())
        assert "verdict failed" in cy.submit(CHALLENGE_NAME, NEGATED_CODE)
        assert psutil.Process(first_worker.pid).children()

        def submit_slow_code(client):
            return client.post(f"/c/{CHALLENGE_NAME}/submit", code=SLOW_CODE)

        with ThreadPoolExecutor(2) as pool:
            responses = list(pool.map(submit_slow_code, [ada, ben]))
        assert "12 of 12 points" in cy.submit(CHALLENGE_NAME, CORRECT_CODE)
        assert gradebook.get_pending_attempts()  # the short job did not wait for both long ones

        first_worker.kill()
        start_node("worker", scheduler.address, "--jobs", "1")
        for client, response in zip([ada, ben], responses, strict=True):
            assert "12 of 12 points" in client.poll_until_done(*response)
        assert [len(gradebook.get_result_history(name)) for name in ("ada", "ben")] == [1, 1]
        for client in (ada, ben, cy):
            client.disconnect()


def test_budget_applies_on_worker_and_grader_reconnects_to_restarted_scheduler(
    certificates,  # noqa: F811
    start_node,  # noqa: F811
    grade,
):
    challenge = find_challenge(CHALLENGE_NAME)
    submission = build_submission(challenge, NEGATED_CODE)
    first_scheduler = start_node("scheduler", "127.0.0.1:0")
    address = first_scheduler.address
    start_node("worker", address, "--jobs", "1")
    with ClusterSiteGrader(address, certificates, "native", print) as grader:
        with pytest.raises(TimeBudgetExceeded), limit_sandbox_time(0.1):
            grader.grade_submission(challenge, build_submission(challenge, SLOW_CODE))
        first_scheduler.kill()
        first_scheduler.wait()
        start_node("scheduler", address)
        start_node("worker", address, "--jobs", "3")
        deadline = time.monotonic() + 60
        while (result := grader.grade_submission(challenge, submission, True)).status == "ungraded":
            assert time.monotonic() < deadline, result.notes
            time.sleep(0.5)
        assert result == grade(challenge, NEGATED_CODE, visible_only=True)
        assert grader.jobs == 3
