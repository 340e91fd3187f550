"""An in-process class site with a real gradebook and sandbox. The learners are invented."""

import html
import re
import time

import pytest

from judge.course.policy import Policy
from judge.lms.rosters import read_roster
from judge.services.course_edits import adopt_single_assignment
from judge.spec.catalog import find_challenge
from judge.storage.accounts import OWNER_ACCOUNT, Account
from judge.storage.database import Database
from judge.web.app import create_app
from judge.web.site import Site
from tests.web.samples import CHALLENGE_NAME, ROSTER_CSV

TIMEOUT_SECONDS = 60
IMMEDIATE_POLICY = Policy(release="immediately")
FRAGMENT_HEADERS = {"X-Fragment": "1"}


class WebClient:
    """A Flask test client that sends the CSRF token and polls pending jobs, like site.js."""

    def __init__(self, app):
        self.client = app.test_client()
        self.csrf_token = ""

    def get(self, path, **options):
        response = self.client.get(path, **options)
        is_html = response.mimetype == "text/html"
        if is_html and (match := re.search(r'"csrf_token" value="(.+?)"', response.text)):
            self.csrf_token = match[1]
        return response

    def get_text(self, path):
        response = self.get(path, follow_redirects=True)
        assert response.status_code in (200, 202), response.text
        return html.unescape(response.text)

    def post(self, path, **fields):
        return self.client.post(path, data={"csrf_token": self.csrf_token, **fields})

    def post_fragment(self, path, **fields):
        """Post like site.js, but do not poll."""
        form_data = {"csrf_token": self.csrf_token, **fields}
        return self.client.post(path, data=form_data, headers=FRAGMENT_HEADERS)

    def poll_until_done(self, response):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while response.status_code == 202 and time.monotonic() < deadline:
            time.sleep(0.05)
            poll_url = re.search(r'data-poll="(.+?)"', response.text)[1]
            response = self.client.get(poll_url, headers=FRAGMENT_HEADERS)
        return response

    def submit_code(self, code="", challenge=CHALLENGE_NAME, **fields):
        response = self.post_fragment(f"/c/{challenge}/submit", code=code, **fields)
        return self.poll_until_done(response)

    def run_code(self, code, **fields):
        response = self.post_fragment(f"/c/{CHALLENGE_NAME}/run", code=code, **fields)
        return self.poll_until_done(response)


class CourseHarness:
    def __init__(self, site):
        self.site, self.app = site, create_app(site)

    @property
    def assignment(self):
        """The first assignment, as of now."""
        return next(iter(self.site.get_course().assignments.values()))

    @property
    def gradebook(self):
        return self.assignment.gradebook

    def create_anonymous_client(self):
        return WebClient(self.app)

    def issue_link(self, account):
        return f"/in/{self.site.accounts.issue_links([account])[account]}"

    def sign_in(self, link):
        client = self.create_anonymous_client()
        if client.get(link).status_code == 200:
            client.post(link)
        client.get_text("/")
        return client

    def sign_in_learner(self, learner_id="ada"):
        return self.sign_in(self.issue_link(Account("learner", learner_id)))

    def sign_in_staff(self):
        return self.sign_in(self.issue_link(OWNER_ACCOUNT))

    def set_policy(self, **values):
        self.gradebook.set_policy(Policy(timezone="UTC", **{"release": "immediately", **values}))

    def wait_for_queue(self):
        """Block until every attempt has been graded."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        for assignment in self.site.get_course().assignments.values():
            gradebook = assignment.gradebook
            attempts = gradebook.get_attempts()
            result_keys = {
                (attempt.id, name) for attempt in attempts for name in attempt.challenges
            }
            while result_keys - gradebook.get_current_results().keys():
                assert time.monotonic() < deadline
                time.sleep(0.02)


@pytest.fixture
def create_course(tmp_path, grader):
    sites = []

    def create_harness(
        *challenges, roster=ROSTER_CSV, url="http://127.0.0.1:8000", policy=IMMEDIATE_POLICY
    ):
        if roster:
            (tmp_path / "roster.csv").write_text(roster, "utf-8")
            roster = read_roster(tmp_path / "roster.csv")
        challenges = challenges or [find_challenge(CHALLENGE_NAME)]
        database = Database(tmp_path / "grades")
        adopt_single_assignment(database, challenges, policy if roster else None, roster)
        sites.append(Site(database, grader, url, is_class=bool(roster)))
        return CourseHarness(sites[-1])

    yield create_harness
    for site in sites:
        site.jobs.close()
        site.database.close()


@pytest.fixture
def course(create_course):
    return create_course()
