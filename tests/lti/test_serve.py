"""`judge serve` delivers the changes of other processes, also across a kill."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from judge.lms.lti.model import Platform
from judge.services.course_edits import adopt_course
from judge.storage.database import Database
from judge.storage.lti_registrations import RegistrationStore
from judge.storage.lti_scores import ScoreOutbox
from tests.engine import wait_until
from tests.lti.fake_platform import ADA, CLIENT_ID, LINE_ITEM_SCOPE, FakePlatform, serve_in_thread
from tests.web.processes import find_free_port
from tests.web.term_site import write_course

pytestmark = pytest.mark.native
COURSE_YAML = "format: 1\nassignments:\n  hw1: {challenges: [double], release: immediately}\n"


@contextmanager
def run_site_until_kill(directory, port):
    options = ["--course", "course.yaml", "--port", str(port), "--sandbox", "native", "--jobs", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "judge", "serve", *options], cwd=directory
    ) as site:
        try:
            yield
        finally:
            site.kill()


def connect_course(database, url):
    store = RegistrationStore(database)
    endpoints = {"authorization_url": url, "token_url": f"{url}/token", "jwks_url": f"{url}/jwks"}
    store.save_platform(Platform(issuer=url, client_id=CLIENT_ID, **endpoints))
    store.update_context(
        store.add_context(1, "7", "5", "").id,
        is_approved=True,
        memberships_url=f"{url}/members",
        line_items_url=f"{url}/lineitems",
        line_items_scope=LINE_ITEM_SCOPE,
    )


def test_override_from_the_command_line_survives_an_outage_and_a_kill(tmp_path, judge_cli):
    write_course(tmp_path)
    (tmp_path / "course.yaml").write_text(COURSE_YAML)
    lms, port = FakePlatform(), find_free_port()
    with serve_in_thread(lms.app) as server, Database(tmp_path / "grades") as database:
        lms.url, lms.tool_url = f"http://127.0.0.1:{server.port}", f"http://127.0.0.1:{port}"
        adopt_course(database, tmp_path / "course.yaml")
        connect_course(database, lms.url)
        lms.faults["save_score"] = [("", 503)] * 100
        with run_site_until_kill(tmp_path, port):
            wait_until(lambda: "list_line_items" in lms.requests)
            options = ["--assignment", "hw1", "--reason", "oral exam"]
            result = judge_cli("override", "ada@example.edu", 1, *options, cwd=tmp_path)
            assert result.returncode == 0, result.stderr
            outbox = ScoreOutbox(database)
            wait_until(lambda: any(entry.error for entry in outbox.get_entries().values()))
        lms.faults.clear()
        with run_site_until_kill(tmp_path, port):
            wait_until(lambda: lms.grades == {("hw1", ADA): 0.5})
