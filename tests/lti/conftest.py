"""A course site and an LMS, both on loopback. The clock starts on 1 February 2027."""

import html
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
import time_machine

from judge.lms.lti.keys import generate_private_key
from judge.services.course_edits import adopt_course
from judge.storage.database import Database
from judge.storage.lti_registrations import RegistrationStore
from judge.web.site import Site
from tests.lti.fake_platform import REGISTRATION_TOKEN, TEACHER, FakePlatform, serve_in_thread
from tests.web.term_site import COURSE_YAML, TermHarness, write_course


def parse_fields(response):
    """Return the values of the page's hidden inputs."""
    pairs = re.findall(r'type="hidden" name="(.+?)" value="(.*?)"', response.text)
    return {name: html.unescape(value) for name, value in pairs}


class LtiHarness(TermHarness):
    def attach_platform(self, lms):
        self.lms, self.lti = lms, self.app.extensions["lti"]
        self.staff = self.sign_in_staff()

    def request_registration(self, path="/lti/register", **parameters):
        parameters = {
            "openid_configuration": f"{self.lms.url}/configuration",
            "registration_token": REGISTRATION_TOKEN,
            **dict(parse_qsl(urlsplit(path).query)),
            **parameters,
        }
        client = self.create_anonymous_client()
        return client.get("/lti/register", query_string=parameters, follow_redirects=True)

    def post_settings(self, path, **fields):
        """Submit a form of the LMS page. Of equally named hidden fields, the last one is used."""
        fields = parse_fields(self.staff.get("/staff/lms")) | fields
        return self.staff.post(f"/staff/lms/{path}", **fields)

    def register_platform(self):
        self.request_registration()
        response = self.post_settings("registrations")
        assert response.status_code == 303, response.text

    def connect_course(self):
        self.register_platform()
        assert self.launch(TEACHER, "select")[1].status_code == 403
        assert self.post_settings("courses/connect").status_code == 303

    def start_login(self, subject, target="hw1", client=None):
        """Return the client, and the parameters of the site's authentication request."""
        client = client or self.create_anonymous_client()
        response = client.client.post("/lti/login", data=self.lms.build_login(subject, target))
        assert response.location.startswith(f"{self.lms.url}/auth?"), response.text
        return client, dict(parse_qsl(urlsplit(response.location).query))

    def launch(self, subject, target="hw1", changes=None):
        """`changes` replace claims, and None removes one. Return the client and the response."""
        client, query = self.start_login(subject, target)
        form = self.lms.build_launch(query)
        if changes:
            claims = self.lms.build_claims(query) | changes
            claims = {name: value for name, value in claims.items() if value is not None}
            form["id_token"] = self.lms.sign_claims(claims)
        return client, client.client.post("/lti/launch", data=form)

    def sign_in_member(self, subject):
        client, response = self.launch(subject)
        assert response.status_code == 303, response.text
        client.get_text("/")
        return client

    def select_content(self, *names):
        client, picker = self.launch(TEACHER, "select")
        page = client.client.post(
            "/staff/lms/selection", data=parse_fields(picker) | {"names": list(names)}
        )
        return_url = html.unescape(re.search(r'action="(.+?)"', page.text)[1])
        httpx.post(return_url, data=parse_fields(page)).raise_for_status()
        return self.lms.content_items

    def run_worker(self, elapsed_seconds=0):
        self.wait_for_queue()
        self.clock.shift(elapsed_seconds)
        self.lti.run_cycle(is_reconcile_forced=True)

    def sync_roster(self):
        assert self.post_settings("courses/sync").status_code == 303

    def get_learner_names(self):
        return {id: entry.name for id, entry in self.site.get_course().learners.items()}


@pytest.fixture(scope="session")
def site_keys():
    return [generate_private_key(), generate_private_key()]


@pytest.fixture
def create_lti_site(tmp_path, grader, site_keys):
    stack = ExitStack()

    def create_harness(
        has_roster=False, lms=None, host="127.0.0.1", database_url=None, extra_spec=""
    ):
        write_course(tmp_path)
        with (tmp_path / "double" / "challenge.yaml").open("a") as spec_file:
            spec_file.write(extra_spec)
        if not has_roster:
            (tmp_path / "course.yaml").write_text(COURSE_YAML.replace("roster: roster.csv\n", ""))
        clock = stack.enter_context(time_machine.travel(datetime(2027, 2, 1, 12, tzinfo=UTC)))
        database = stack.enter_context(Database(tmp_path / "grades", database_url))
        adopt_course(database, tmp_path / "course.yaml")
        RegistrationStore(database).set_private_keys(site_keys)
        server = stack.enter_context(serve_in_thread(None))
        site = Site(database, grader, f"http://{host}:{server.port}")
        stack.callback(site.jobs.close)
        harness, lms = LtiHarness(site, tmp_path, clock), lms or FakePlatform()
        server.app = harness.app
        # To a browser, localhost is another site than 127.0.0.1.
        lms.url = f"http://localhost:{stack.enter_context(serve_in_thread(lms.app)).port}"
        lms.tool_url = site.origin
        harness.attach_platform(lms)
        return harness

    with stack:
        yield create_harness


@pytest.fixture
def connected(create_lti_site):
    """A course without a roster file, connected to the LMS."""
    harness = create_lti_site()
    harness.connect_course()
    return harness
