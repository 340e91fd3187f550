"""`judge serve` as a subprocess, and its start-up behaviour."""

import re
import socket
import sys
import time
from urllib.parse import urlsplit

import pytest
from waitress.adjustments import Adjustments

from benchmarks.server import SiteClient, read_sign_in_links, run_server
from judge.course.policy import Policy
from judge.services.policies import adopt_policy
from judge.storage.gradebook import Gradebook
from judge.web import server
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE, ROSTER_CSV


@pytest.fixture
def roster_path(tmp_path):
    (tmp_path / "roster.csv").write_text(ROSTER_CSV, "utf-8")
    return tmp_path / "roster.csv"


def test_acknowledged_submission_is_graded_after_server_is_killed(tmp_path, roster_path, grader):
    output_directory = tmp_path / "grades"
    (tmp_path / "policy.yaml").write_text("release: immediately")
    options = [
        "--policy",
        tmp_path / "policy.yaml",
        "-c",
        CHALLENGE_NAME,
        "--roster",
        roster_path,
        "--out",
        output_directory,
        "--sandbox",
        grader.backend_name,
    ]
    slow_code = "import time\ntime.sleep(2.5)\n" + CORRECT_CODE  # exceeds the response timeout
    with run_server(*options) as first_server:
        ada, ben = (
            SiteClient(read_sign_in_links(output_directory)[learner_id])
            for learner_id in ("ada", "ben")
        )
        assert "verdict failed" in ben.submit(CHALLENGE_NAME, NEGATED_CODE)
        status, _ = ada.post(f"/c/{CHALLENGE_NAME}/submit", code=slow_code)
        first_server.process.kill()
    with Gradebook(output_directory) as gradebook:
        [pending_attempt] = gradebook.get_pending_attempts()
    assert (status, pending_attempt.learner) == (202, "ada")
    if sys.platform != "win32":
        assert (output_directory / "links.csv").stat().st_mode & 0o077 == 0

    with run_server(*options, port=urlsplit(first_server.url).port):
        ada.disconnect()
        while (response := ada.get(f"/c/{CHALLENGE_NAME}/attempts/{pending_attempt.id}"))[0] == 202:
            time.sleep(0.1)
        assert "12 of 12 points" in response[1]
        assert (
            ada.get(urlsplit(first_server.link).path)[0] == 401
        )  # each start replaces the printed link
        for client in (ada, ben):
            client.disconnect()
    with Gradebook(output_directory) as gradebook:
        assert gradebook.get_attempts("ada") == [pending_attempt]
        assert len(gradebook.get_result_history("ben")) == 1
    assert [path.name for path in output_directory.glob("links*")] == ["links.csv"]


def test_course_without_roster_is_served_and_enrolls_learners(tmp_path, grader, database_url):
    course_path = tmp_path / "course.yaml"
    course_path.write_text(f"format: 1\nassignments: {{hw1: {{challenges: [{CHALLENGE_NAME}]}}}}")
    options = ["--course", course_path, "--out", tmp_path, "--sandbox", grader.backend_name]
    with run_server(*options, *(["--database", database_url] if database_url else [])) as site:
        staff = SiteClient(site.link)
        for path in ("/staff/grades", "/a/hw1/staff", "/a/hw1/staff/exports", "/staff/people"):
            assert staff.get(path, fragment=False)[0] == 200, path
        page = staff.post("/staff/people/learner", id="ada", name="Ada Okafor")[1]
        ada = SiteClient(re.search(r"http\S+/in/\w+", page)[0])
        assert "visible cases only" in ada.submit(CHALLENGE_NAME, CORRECT_CODE, prefix="/a/hw1")
        staff.post("/a/hw1/staff/settings/release", release="immediately")
        while ada.get(f"/a/hw1/c/{CHALLENGE_NAME}/attempts/1")[0] == 202:
            time.sleep(0.1)
        assert "100%" in ada.get("/")[1]
        assert "added as learner" in staff.get("/staff/log")[1]
        for client in (ada, staff):
            client.disconnect()


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--roster roster.csv --sandbox none", "confines nothing"),
        ("--course roster.csv --sandbox none", "confines nothing"),
        ("--course roster.csv --roster roster.csv", "cannot be combined"),
        ("--host 0.0.0.0", "this machine alone"),
        ("--roster roster.csv --host 0.0.0.0", "give --url"),
        ("--roster roster.csv --url judge.example.edu/course", "a scheme and a host"),
    ],
)
def test_unsafe_or_ambiguous_options_are_rejected(
    judge_cli, roster_path, options, expected_message
):
    process = judge_cli("serve", *options.split(), cwd=roster_path.parent)
    assert (process.returncode, expected_message in process.stderr) == (2, True)


def test_port_in_use_error_names_address(judge_cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        process = judge_cli("serve", "-c", CHALLENGE_NAME, "--port", port, cwd=tmp_path)
    assert (process.returncode, f"127.0.0.1:{port}" in process.stderr) == (2, True)


def test_submission_timestamp_is_request_arrival_time(course):
    request, start_time = server._TimestampingRequestParser(Adjustments()), time.time()
    request.received(b"POST / HTTP/1.1\r\narrived: 0\r\n\r\n")
    end_time = time.time()
    ada = course.sign_in_learner()
    ada.client.environ_base.update({f"HTTP_{key}": text for key, text in request.headers.items()})
    ada.submit_code(CORRECT_CODE)
    assert (
        start_time - 1e-6
        <= course.gradebook.get_attempt(1).submitted.timestamp()
        <= end_time + 1e-6
    )


def test_policy_file_does_not_overwrite_edits_made_on_site(course):
    file_policy = Policy(deadline="2027-03-01", timezone="UTC", extensions={"ben": "1 day"})
    adopt_policy(course.gradebook, [CHALLENGE_NAME], file_policy)
    staff = course.sign_in_staff()
    staff.post("/staff/settings", deadline="2027-03-08T12:00", timezone="UTC")
    staff.post("/staff/settings/extension", id="ada", until="2 days")
    adopt_policy(course.gradebook, [CHALLENGE_NAME], file_policy)
    assert course.gradebook.get_policy().deadline == "2027-03-08 12:00"
    adopt_policy(course.gradebook, [CHALLENGE_NAME], Policy(deadline="2027-04-01", timezone="UTC"))
    policy = course.gradebook.get_policy()
    assert (policy.deadline, policy.extensions) == ("2027-04-01", {"ada": "2 days"})
