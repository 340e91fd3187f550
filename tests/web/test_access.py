import hashlib
import time

import pytest
import time_machine
from limits import parse

from judge.errors import InputError
from judge.services.term_grades import compute_assignment_grades
from judge.storage import accounts
from judge.storage.accounts import OWNER_ACCOUNT, PRACTICE_ACCOUNT, Account
from judge.web.guards import MAX_CODE_LENGTH, MAX_REQUEST_BYTES, RATE_LIMITS
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, ROSTER_CSV

ADA = Account("learner", "ada")
CHALLENGE_URL = f"/c/{CHALLENGE_NAME}"


def test_get_on_link_neither_consumes_it_nor_starts_session(course):
    link, scanner = course.issue_link(ADA), course.create_anonymous_client()
    assert scanner.client.head(link).status_code == 200
    assert "Welcome, Ada Okafor" in scanner.get_text(link)
    assert scanner.get("/challenges").status_code == 401
    for _device in range(2):
        assert "Ada Okafor" in course.sign_in(link).get_text("/")


def test_link_and_session_tokens_are_stored_only_as_digests(course):
    link = course.issue_link(ADA)
    with course.sign_in(link).client.session_transaction() as session:
        tokens = [link.removeprefix("/in/"), session["token"]]
    stored_bytes = b"".join(path.read_bytes() for path in course.gradebook.path.parent.iterdir())
    assert hashlib.sha256(tokens[0].encode()).digest() in stored_bytes
    assert not any(
        token.encode() in stored_bytes or bytes.fromhex(token) in stored_bytes for token in tokens
    )


def test_revocation_invalidates_link_and_session(course):
    link, staff = course.issue_link(ADA), course.sign_in_staff()
    ada, ben = course.sign_in(link), course.sign_in_learner("ben")
    staff.post("/staff/people/revoke", role="learner", id="ada")
    assert ada.get("/challenges").status_code == ada.get(link).status_code == 401
    assert ben.get("/challenges").status_code == 200
    assert "ada@example.edu" not in staff.post("/staff/people/links").text


def test_session_cookie_is_invalid_after_sign_out_or_expiry(course, monkeypatch):
    ada, cookie_copy_client, cookie_name = (
        course.sign_in_learner(),
        course.create_anonymous_client(),
        course.app.config["SESSION_COOKIE_NAME"],
    )
    cookie_copy_client.client.set_cookie(cookie_name, ada.client.get_cookie(cookie_name).value)
    assert cookie_copy_client.get("/challenges").status_code == 200
    ada.post("/out")
    assert cookie_copy_client.get("/challenges").status_code == 401

    ben, expiry_time = course.sign_in_learner("ben"), time.time() + accounts.SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: expiry_time)
    assert ben.get("/challenges").status_code == 401


def test_removal_from_roster_revokes_access(create_course):
    link = create_course().issue_link(ADA)
    reduced_course = create_course(
        roster=ROSTER_CSV.replace("ada,Ada Okafor,ada@example.edu\n", "")
    )
    assert reduced_course.create_anonymous_client().get(link).status_code == 401


def test_practice_and_class_links_are_not_interchangeable(create_course):
    practice_course, class_course = (
        create_course(roster=None),
        create_course(roster=ROSTER_CSV + "practice,Pat,\n"),
    )
    assert (
        class_course.create_anonymous_client()
        .get(practice_course.issue_link(PRACTICE_ACCOUNT))
        .status_code
        == 401
    )
    assert (
        practice_course.create_anonymous_client()
        .get(class_course.issue_link(OWNER_ACCOUNT))
        .status_code
        == 401
    )
    assert (
        practice_course.sign_in(practice_course.issue_link(PRACTICE_ACCOUNT))
        .get("/staff")
        .status_code
        == 403
    )


def test_untrusted_host_header_is_rejected(create_course):
    course = create_course(url="https://judge.example.edu")
    for host, status in [("judge.example.edu", 200), ("127.0.0.1:8000", 200), ("a.example", 400)]:
        assert (
            course.create_anonymous_client().get("/", headers={"Host": host}).status_code == status
        )


def test_https_url_enables_secure_cookies_and_hsts(create_course):
    course = create_course(url="https://judge.example.edu")
    response = course.create_anonymous_client().get(course.issue_link(OWNER_ACCOUNT))
    assert course.site.build_link("abc") == "https://judge.example.edu/in/abc"
    assert {"Secure", "HttpOnly", "SameSite=Lax"} <= set(response.headers["Set-Cookie"].split("; "))
    assert "max-age" in response.headers["Strict-Transport-Security"]


@pytest.fixture
def frozen_clock():
    """A rate limit's window must not end during the test."""
    with time_machine.travel(time.time(), tick=False):
        yield


def test_invalid_link_rate_limit_does_not_block_valid_links(course, frozen_clock):
    client, limit = course.create_anonymous_client(), RATE_LIMITS["invalid links"].amount
    statuses = [client.get(f"/in/{n}").status_code for n in range(limit + 1)]
    assert statuses == [401] * limit + [429]
    assert client.get(course.issue_link(ADA)).status_code == client.get("/").status_code == 200


@pytest.mark.parametrize(
    ("limit_name", "path"),
    [("runs", "run"), ("submissions", "submit"), ("worked examples", "steps")],
)
def test_rate_limits_are_per_learner(course, frozen_clock, limit_name, path):
    ada, ben = course.sign_in_learner("ada"), course.sign_in_learner("ben")
    for _ in range(RATE_LIMITS[limit_name].amount):
        assert ada.poll_until_done(ada.post_fragment(f"{CHALLENGE_URL}/{path}")).status_code == 400
    rejected_response = ada.post_fragment(f"{CHALLENGE_URL}/{path}")
    assert rejected_response.status_code == 429
    assert 0 < int(rejected_response.headers["Retry-After"]) <= 60
    assert ben.poll_until_done(ben.post_fragment(f"{CHALLENGE_URL}/{path}")).status_code == 400


def test_request_rate_limit_does_not_block_submission(course, frozen_clock, monkeypatch):
    monkeypatch.setitem(RATE_LIMITS, "requests", parse("30/minute"))
    ada = course.sign_in_learner()
    statuses = {ada.get("/runs/x").status_code for _ in range(RATE_LIMITS["requests"].amount)}
    assert statuses == {404, 429}
    assert ada.post_fragment(f"{CHALLENGE_URL}/submit", code=CORRECT_CODE).status_code in (200, 202)
    course.wait_for_queue()


@pytest.mark.parametrize("code_length", [MAX_CODE_LENGTH + 1, MAX_REQUEST_BYTES])
def test_oversize_code_is_rejected(course, code_length):
    response = course.sign_in_learner().submit_code("#" * code_length)
    assert (response.status_code, f"{MAX_CODE_LENGTH:,}" in response.text) == (413, True)
    assert course.gradebook.get_attempts() == []


@pytest.mark.parametrize("name", ["reference.py", "challenge.yaml", "../residuals/reference.py"])
def test_private_challenge_files_are_not_served(course, name):
    assert course.sign_in_learner().get(f"{CHALLENGE_URL}/pictures/{name}").status_code == 404


def test_duplicate_names_require_unique_ids(create_course):
    with pytest.raises(InputError, match="Ada Okafor"):
        create_course(roster="Name\nAda Okafor\nBen Rao\nAda Okafor\n")
    course = create_course(roster="Name,ID\nAda Okafor,1\nAda Okafor,2\n")
    course.sign_in_learner("1").submit_code(CORRECT_CODE)
    assert course.sign_in_learner("2").get(f"{CHALLENGE_URL}/attempts/1").status_code == 404
    totals = {
        grade.learner: grade.total
        for grade in compute_assignment_grades(course.assignment.definition).grades
    }
    assert totals == {"1": 12, "2": None}
