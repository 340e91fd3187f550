"""The CLI and the site give the same outcome for one gradebook. The learners are invented."""

import csv
import io
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from judge.grading.grader import Grader
from judge.storage.gradebook import Gradebook
from judge.web import server
from tests.course.classes import HALF, POOR, RIGHT, SPEC, write_folder
from tests.engine import wait_until

LATE_POLICY = "{deadline: 2020-01-01, timezone: UTC, penalty: {once: 50%}}"
ROSTER = "id,name,group\nada,Ada Okafor,Team 1\nben,Ben Ito,Team 1\n"


class SiteUser:
    """A signed-in client that sends the CSRF token."""

    def __init__(self, app, link):
        self.client = app.test_client()
        self.csrf_token = ""
        path = link[link.index("/in/") :]
        self.get_text(path)
        self.post_form(path)
        self.get_text("/challenges")

    def get_text(self, path):
        text = self.client.get(path, follow_redirects=True).text
        if match := re.search(r'"csrf_token" value="(.+?)"', text):
            self.csrf_token = match[1]
        return text

    def post_form(self, path, **fields):
        return self.client.post(path, data={"csrf_token": self.csrf_token, **fields})

    def submit_code(self, code, challenge="double"):
        """Return the attempt's page, once its hidden cases are graded too."""
        location = self.post_form(f"/c/{challenge}/submit", code=code).location
        while (response := self.client.get(location)).status_code == 202:
            pass  # each request blocks until the job ends or times out
        with Gradebook(Path("grades")) as gradebook:  # the page does not wait for a held result
            wait_until(lambda: not gradebook.get_pending_attempts())
        return response.text

    def export_totals(self):
        return parse_totals(self.client.get("/staff/exports/grades").data)


def parse_totals(content):
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    return {row["learner"]: row["total"] for row in rows}


def read_totals():
    return parse_totals(Path("grades/grades.csv").read_bytes())


@pytest.fixture
def run_judge(tmp_path, monkeypatch, grader):
    files = {
        "challenges/double/challenge.yaml": SPEC,
        "challenges/other/challenge.yaml": SPEC,
        "roster.csv": ROSTER,
        "policy.yaml": LATE_POLICY,
    }
    monkeypatch.chdir(write_folder(tmp_path, files))

    def invoke_cli(command, exit_code=0):
        arguments = command.split()
        if arguments[0] in ("grade", "serve"):
            arguments += ["--sandbox", grader.backend_name, "--jobs", "1"]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return invoke_cli


@pytest.fixture
def serve_site(run_judge, monkeypatch):
    """Run `judge serve` in this process, calling `scenario(staff, ada)` instead of listening."""

    def run_scenario(options, scenario=lambda staff, ada: None, exit_code=0):
        def run_server(app, listener, scheme, on_stop, trusted_proxy):
            try:
                staff_link = re.search(r"http\S+", sys.stdout.buffer.getvalue().decode())[0]
                links = Path("grades/links.csv").read_text("utf-8-sig")
                ada_link = re.search(r"^ada,.*?(http[^\s,]+)", links, re.MULTILINE)[1]
                scenario(SiteUser(app, staff_link), SiteUser(app, ada_link))
            finally:
                on_stop()

        monkeypatch.setattr(server, "run_server", run_server)
        return run_judge(f"serve --roster roster.csv --port 0 {options}", exit_code)

    return run_scenario


def test_group_member_has_one_score_in_both_interfaces(run_judge, serve_site):
    write_folder(Path("class"), {"Team 1/double.py": RIGHT})
    run_judge("grade class -c double --roster roster.csv")
    expected_totals = {"ada": "2", "ben": "10"}

    def submit_individually(staff, ada):
        assert "Submitted by your group" in ada.get_text("/challenges")
        staff.post_form("/staff/settings/release", release="immediately")
        assert re.search(r"\b10 ?(/|of) ?10\b", re.sub("<.*?>", "", ada.get_text("/challenges")))
        ada.submit_code(POOR)
        assert staff.export_totals() == expected_totals

    serve_site("-c double", submit_individually)
    assert run_judge("history ada").stdout.startswith("ada Ada Okafor: 2/10")
    run_judge("comment ben Good")
    assert read_totals() == expected_totals
    for command in ("grade class -c double --roster roster.csv", "grade"):
        run_judge(command)
        assert read_totals() == expected_totals


def test_earlier_download_does_not_make_a_roster_match_ambiguous(run_judge):
    write_folder(Path(), {"first/Ada Okafor/double.py": HALF, "second/Okafor Ada/double.py": RIGHT})
    for source in ("first", "second"):
        result = run_judge(f"grade {source} -c double --roster roster.csv --format json")
    assert '"ambiguous":{}' in result.stdout.replace(" ", "")
    assert sorted(read_totals().values()) == ["", "10"]


def test_other_assignment_cannot_inherit_a_site_policy(run_judge, serve_site):
    serve_site("-c double --policy policy.yaml")
    write_folder(Path("class"), {"ada/double.py": RIGHT})
    for result in (serve_site("-c other", exit_code=2), run_judge("grade class -c other", 2)):
        assert "policy of another assignment (double)" in result.stderr


def test_other_assignment_does_not_inherit_site_extensions(serve_site):
    def grant_extension(staff, ada):
        staff.post_form("/staff/settings/extension", id="ada", until="2099-01-01")
        ada.submit_code(RIGHT)
        assert staff.export_totals()["ada"] == "10"

    serve_site("-c double --policy policy.yaml", grant_extension)
    result = serve_site("-c other --policy policy.yaml", exit_code=2)
    assert "another assignment (double)" in result.stderr


def test_site_settings_survive_the_same_policy_file(run_judge, serve_site):
    def edit_settings(staff, ada):
        fields = {"timezone": "UTC", "deadline": "2020-01-01", "once": "50", "max_attempts": "1"}
        staff.post_form("/staff/settings", **fields)
        staff.post_form("/staff/settings/extension", id="ada", until="2099-01-01")
        ada.submit_code(RIGHT)

    def assert_limit_applies(staff, ada):
        assert ada.post_form("/c/double/submit", code=HALF).status_code == 403

    serve_site("-c double --policy policy.yaml", edit_settings)
    command = "grade -c double --policy policy.yaml"
    assert "changes made on the site" in run_judge(command).stderr
    assert read_totals() == {"ada": "10"}
    serve_site("-c double --policy policy.yaml", assert_limit_applies)
    Path("policy.yaml").write_text(LATE_POLICY.replace("50%", "20%"))
    run_judge(command)
    assert read_totals() == {"ada": "10"}


def test_extension_removed_from_the_policy_file_is_withdrawn(run_judge, serve_site):
    Path("extended.yaml").write_text(LATE_POLICY[:-1] + ", extensions: {ada: 2099-01-01}}")
    serve_site("-c double --policy extended.yaml", lambda staff, ada: ada.submit_code(RIGHT))
    run_judge("grade --policy policy.yaml")
    assert read_totals() == {"ada": "5"}


def test_override_above_the_maximum_requires_extra_credit(run_judge, serve_site):
    def override_on_site(staff, ada):
        ada.submit_code(RIGHT)
        fields = {"id": "ada", "challenge": "double", "points": "12", "reason": "bonus"}
        assert "requires extra credit" in staff.post_form("/staff/override", **fields).text
        assert staff.export_totals()["ada"] == "10"
        staff.post_form("/staff/override", **fields, extra_credit="on")
        assert staff.export_totals()["ada"] == "12"

    serve_site("-c double", override_on_site)
    command = "override ada 13 --reason bonus"
    assert "requires extra credit" in run_judge(command, 2).stderr
    assert "was 12/10 and is now 13/10" in run_judge(f"{command} --extra-credit").stdout


def test_cached_results_are_shared_between_interfaces(run_judge, serve_site, monkeypatch):
    write_folder(Path("class"), {"ben/double.py": HALF})
    run_judge("grade class -c double")

    def submit_identical_code(staff, ada):
        with monkeypatch.context() as patch:
            patch.setattr(Grader, "grade_submission", None)
            ada.submit_code(HALF)
        assert staff.export_totals() == {"ada": "5", "ben": "5"}

    serve_site("-c double", submit_identical_code)
    assert "nothing was run" in run_judge("grade").stderr
