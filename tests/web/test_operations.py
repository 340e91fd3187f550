"""The health endpoint, the request log and the client's address."""

import logging
import threading

import httpx
import pytest

from benchmarks.server import run_server
from judge.grading.grader import Grader
from judge.services import health
from judge.storage.accounts import Account
from judge.storage.records import LOCATION_FILE
from judge.web import request_log
from judge.web.app import create_app
from tests.web.samples import CHALLENGE_NAME


def get_health(client):
    response = client.get("/health")
    assert "Set-Cookie" not in response.headers
    return response.status_code, response.json


def test_health_reports_each_failure_without_its_cause(course, grader, monkeypatch, caplog):
    monkeypatch.setattr(health, "CACHE_SECONDS", 0)
    with Grader(grader.backend_name, jobs=1) as course.site.grader:
        client = create_app(course.site).test_client()
        revision = course.site.database.get_revision()
        assert get_health(client) == (200, {"database": True, "sandbox": True})
        assert course.site.database.get_revision() == revision
        location_path = course.site.database.directory / LOCATION_FILE
        location_path.write_text("another-database")  # the SQLite file now refuses writes
        assert get_health(client) == (503, {"database": False, "sandbox": True})
        assert "another-database" in caplog.text
        location_path.unlink()
    assert get_health(client) == (503, {"database": True, "sandbox": False})


def test_blocked_probe_times_out_and_is_not_repeated(course, monkeypatch):
    monkeypatch.setattr(health, "TIMEOUT_SECONDS", 0.2)
    client = course.app.test_client()
    with course.site.database.transaction():
        for _ in range(10):
            assert get_health(client)[1]["database"] is False
        assert sum(thread.name == "health" for thread in threading.enumerate()) <= 2
    for thread in threading.enumerate():
        if thread.name == "health":
            thread.join()
    assert get_health(client)[0] == 200


def test_request_log_has_routes_and_no_request_text(course, caplog):
    caplog.set_level(logging.INFO, request_log.logger.name)
    request_log.enable_request_log(course.app)
    link = course.issue_link(Account("learner", "ada"))
    client = course.sign_in(link)
    for path in [
        f"{link}/",
        f"/IN{link[3:]}",
        f"/c/{link[4:]}/code",
        f"/c/{CHALLENGE_NAME}/code?login_hint=SECRET&id_token=SECRET",
        "/oidc/callback?code=SECRET&state=SECRET",
        "/api/receipts/SECRET",
        "/c/%1b[2J%0aSECRET/code",
    ]:
        client.get(path)
    client.get("/token", environ_base={"REMOTE_ADDR": "a b\x1b\n"})
    log = " | ".join(caplog.messages)
    assert "127.0.0.1 http POST /in/<token> 303" in log
    assert f"GET /c/{CHALLENGE_NAME}/code 200" in log and "learner:ada" in log
    assert "a%20b%1B%0A http GET /token" in log
    assert link[4:] not in log and "SECRET" not in log and log.isprintable()


@pytest.mark.parametrize(
    "text", ["/in/SECRET", "/lti/login?login_hint=SECRET", "eyJSECRET.SECRET.x", "5ec2e7" * 8]
)
def test_error_log_redacts_secrets_and_escapes_control_characters(text):
    record = logging.makeLogRecord({"msg": f"Exception while serving {text} \x1b[2J\r\nforged"})
    assert request_log.RedactingFormatter().format(record).splitlines()[1:] == ["    forged"]
    output = request_log.RedactingFormatter().format(record)
    assert "SECRET" not in output and "5ec2e7" not in output and "\x1b" not in output


def test_forwarded_headers_are_ignored_without_trusted_proxy(tmp_path, grader, capfd):
    options = ["-c", CHALLENGE_NAME, "--out", tmp_path, "--sandbox", grader.backend_name]
    with run_server(*options, "--log-requests") as server:
        headers = {"X-Forwarded-For": "127.0.0.99", "X-Forwarded-Proto": "https"}
        httpx.get(server.url, headers=headers, trust_env=False)
    assert " 127.0.0.1 http GET / 200" in capfd.readouterr().err
