"""Each role's access to each route, on a site of one assignment and on a course's site."""

# ruff: noqa: F811

import io
import re
import zipfile

import pytest

from judge.spec.catalog import SHIPPED_DIRECTORY
from judge.storage.accounts import Account
from tests.web import term_site
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE
from tests.web.term_site import TermHarness, submit_code, term  # noqa: F401

CHALLENGE_URL = f"/c/{CHALLENGE_NAME}"
GRADING_URL = f"/staff/grading/{CHALLENGE_NAME}"
COMMENT_FORM = {"base": 0, "answer": "1:0", "comment": "Tidy"}
CODE_FORM = {"code": CORRECT_CODE}
ADA_FORM, CY_FORM = {"id": "ada"}, {"id": "cy", "role": "learner"}


# A row's statuses are those of: an anonymous client, Ada (of section North, who owns attempt 1),
# Ben, a grader of South, a grader of North, and an instructor.
def allow_everyone(status=200):
    return (401, *[status] * 5)


def allow_learners(status=200):
    return (401, status, status, 403, 403, 403)


def allow_staff(status=200, other_section_status=None):
    return (401, 403, 403, other_section_status or status, status, status)


def allow_instructor(status=200):
    return (401, 403, 403, 403, 403, status)


ASSIGNMENT_ROUTES = [
    ("GET", "/challenges", {}, allow_everyone()),
    ("POST", "/start", {}, allow_learners(303)),
    ("GET", CHALLENGE_URL, {}, allow_everyone(302)),
    ("GET", f"{CHALLENGE_URL}/lesson/1", {}, allow_everyone()),
    ("POST", f"{CHALLENGE_URL}/lesson/3", {"choice": 0}, allow_everyone()),
    ("GET", f"{CHALLENGE_URL}/steps", {}, allow_everyone()),
    (
        "POST",
        f"{CHALLENGE_URL}/steps",
        {"field:observed": "1", "field:predicted": "2"},
        allow_everyone(),
    ),
    ("GET", f"{CHALLENGE_URL}/pictures/plot:residuals", {}, allow_everyone()),
    ("GET", f"{CHALLENGE_URL}/code", {}, allow_everyone()),
    ("GET", f"{CHALLENGE_URL}/files/residual_summary.py", {}, allow_everyone()),
    ("GET", f"{CHALLENGE_URL}/files.zip", {}, allow_everyone(404)),  # it has no data files
    ("POST", f"{CHALLENGE_URL}/draft", CODE_FORM, allow_everyone(204)),
    ("POST", f"{CHALLENGE_URL}/run", CODE_FORM, allow_everyone()),
    ("GET", "/runs/unknown", {}, allow_everyone(404)),
    ("POST", f"{CHALLENGE_URL}/submit", CODE_FORM, allow_learners(303)),
    ("GET", f"{CHALLENGE_URL}/attempts/1", {}, (401, 200, 404, 404, 404, 404)),
    ("GET", "/staff", {}, allow_staff()),
    ("GET", "/staff/report", {}, allow_staff()),
    ("GET", "/staff/learner?id=ada", {}, allow_staff(200, 404)),
    ("GET", "/staff/attempts/1", {}, allow_staff(200, 404)),
    ("GET", "/staff/attempts/1/file?path=residual_summary.py", {}, allow_staff(200, 404)),
    ("POST", "/staff/override", {**ADA_FORM, "points": 1, "reason": "why"}, allow_staff(303, 404)),
    ("POST", "/staff/comment", {**ADA_FORM, "text": "Good"}, allow_staff(303, 404)),
    ("GET", f"{CHALLENGE_URL}/review", {}, allow_learners()),
    ("POST", f"{CHALLENGE_URL}/review", {"question": "q9", "text": "Why?"}, allow_learners(400)),
    ("GET", "/staff/requests", {}, allow_staff()),
    ("POST", "/staff/requests/1", {"text": "No"}, allow_staff(404)),
    ("GET", "/staff/grading", {}, allow_staff()),
    ("POST", "/staff/grading/settings", {}, allow_instructor(303)),
    ("GET", f"{GRADING_URL}/answers", {}, allow_staff()),
    ("GET", f"{GRADING_URL}/next", {}, allow_staff(302)),
    ("GET", f"{GRADING_URL}/answers/1", {}, allow_staff(200, 404)),
    ("POST", f"{GRADING_URL}/answers/1", {"base": 0}, allow_staff(303, 404)),
    ("POST", f"{GRADING_URL}/answers/1/rubric", {"base": 0}, allow_staff(200, 404)),
    ("POST", f"{GRADING_URL}/answers/1/saved-comments", COMMENT_FORM, allow_staff(200, 404)),
    ("POST", f"{GRADING_URL}/answers/1/lease", {}, allow_staff(204, 404)),
    ("GET", f"{GRADING_URL}/groups", {}, allow_staff()),
    ("GET", f"{GRADING_URL}/group?id=unknown", {}, allow_staff(404)),
    ("POST", f"{GRADING_URL}/group?id=unknown", {}, allow_staff(404)),
    ("POST", f"{GRADING_URL}/groups/apply", COMMENT_FORM, allow_staff(303, 404)),
    ("POST", f"{GRADING_URL}/groups/undo", {"batch": "unknown"}, allow_staff(400)),
    ("GET", "/staff/exports", {}, allow_staff()),
    ("GET", "/staff/exports/grades", {}, allow_staff()),
    ("GET", "/staff/regrade", {}, allow_instructor()),
    ("POST", "/staff/regrade", {}, allow_instructor(303)),
    ("GET", "/staff/settings", {}, allow_instructor()),
    ("POST", "/staff/settings", {}, allow_instructor(303)),
    ("POST", "/staff/settings/release", {"release": "never"}, allow_instructor(303)),
    ("POST", "/staff/settings/extension", {**ADA_FORM, "until": "2 days"}, allow_instructor(303)),
    ("POST", "/staff/settings/exam-reset", ADA_FORM, allow_instructor(303)),
]
COURSE_ROUTES = [
    ("GET", "/staff", {}, allow_staff()),
    ("GET", "/staff/grades", {}, allow_staff()),
    ("GET", "/staff/grades/learner?id=ada", {}, allow_staff(200, 404)),
    ("GET", "/staff/grades/sheet", {}, allow_staff()),
    ("GET", "/staff/grades/export/csv", {}, allow_staff()),
    ("GET", "/staff/scheme", {}, allow_instructor()),
    ("POST", "/staff/scheme", {}, allow_instructor(303)),
    ("GET", "/staff/assignments/new", {}, allow_instructor()),
    (
        "POST",
        "/staff/assignments/new",
        {"name": "hw9", "challenges": "double", "category": "exam"},
        allow_instructor(303),
    ),
    ("POST", "/staff/assignments/remove", {"name": "hw9"}, allow_instructor(303)),
    *(("GET", f"/lti/{name}", {}, (200,) * 6) for name in ("jwks", "canvas.json")),
    *(("GET", f"/lti/{name}", {}, (400,) * 6) for name in ("register", "login")),
    *(("POST", f"/lti/{name}", {}, (400,) * 6) for name in ("login", "launch")),
    ("GET", "/lti/register/unknown", {}, (404,) * 6),
    ("GET", "/staff/lms", {}, allow_instructor()),
    ("GET", "/staff/lms/grades", {}, allow_staff()),
    ("POST", "/staff/lms/grades", {}, allow_staff(303)),
    ("POST", "/staff/lms/selection", {}, allow_staff(400)),
    ("POST", "/staff/lms/invitations", {}, allow_instructor()),
    ("POST", "/staff/lms/registrations", {"digest": "unknown"}, allow_instructor(400)),
    ("POST", "/staff/lms/keys", {}, allow_instructor(303)),
    ("GET", "/staff/lms/platforms/new", {}, allow_instructor()),
    ("POST", "/staff/lms/platforms/new", {}, allow_instructor(400)),
    ("POST", "/staff/lms/platforms/remove", {}, allow_instructor(404)),
    ("POST", "/staff/lms/matches", {}, allow_instructor(404)),
    *(
        ("POST", f"/staff/lms/courses/{action}", {}, allow_instructor(404))
        for action in ("connect", "sync", "disconnect")
    ),
]
SITE_ROUTES = [
    ("GET", "/", {}, (200, 200, 200, 302, 302, 302)),
    ("GET", "/static/1/site.css", {}, (200,) * 6),
    ("GET", "/health", {}, (200,) * 6),
    ("GET", "/oidc/start", {}, (404,) * 6),  # no provider is configured
    ("GET", "/oidc/callback", {}, (404,) * 6),
    ("GET", "/in/wrong", {}, (401,) * 6),
    ("POST", "/in/wrong", {}, (401,) * 6),
    ("GET", "/token", {}, allow_learners()),
    ("POST", "/token", {}, allow_learners()),
    ("POST", "/token/revoke", {}, allow_learners(303)),
    ("GET", "/receipt?code=RECEIPT", {}, (401, 200, 404, 404, 200, 200)),
    ("POST", "/api/submissions", {}, (401,) * 6),  # a session is not a token
    ("GET", "/api/receipts/RECEIPT", {}, (401,) * 6),
    ("GET", "/staff/log", {}, allow_instructor()),
    ("GET", "/staff/people", {}, allow_instructor()),
    ("POST", "/staff/people/links", {}, allow_instructor()),
    ("POST", "/staff/people/staff", {"name": "Tam"}, allow_instructor()),
    ("POST", "/staff/people/role", {"id": "Tam", "staff_role": "grader"}, allow_instructor(303)),
    ("POST", "/staff/people/link", CY_FORM, allow_instructor()),
    ("POST", "/staff/people/revoke", CY_FORM, allow_instructor(303)),
    ("GET", "/staff/people/learner?id=cy", {}, allow_instructor()),
    ("POST", "/staff/people/learner?id=cy", {"section": "South"}, allow_instructor(303)),
    ("POST", "/staff/people/drop", CY_FORM, allow_instructor(303)),
    ("POST", "/out", {}, (303,) * 6),
]


def add_lesson_assignment(term, **fields):
    """Add the assignment `lab`, whose challenge has a quiz, a plot and a worked example."""
    challenges = str(SHIPPED_DIRECTORY / CHALLENGE_NAME)
    response = term.sign_in_staff().post(
        "/staff/assignments/new", name="lab", category="homework", challenges=challenges, **fields
    )
    assert response.status_code == 303, response.text


@pytest.fixture(params=["assignment", "course"])
def site_routes(request):
    """A site, its assignment's URL prefix, and every route with its expected statuses."""
    if request.param == "assignment":
        course = request.getfixturevalue("create_course")(roster=term_site.ROSTER_CSV)
        return course, "", ASSIGNMENT_ROUTES + SITE_ROUTES
    add_lesson_assignment(term := request.getfixturevalue("term"))
    routes = [(method, f"/a/lab{path}", *rest) for method, path, *rest in ASSIGNMENT_ROUTES]
    return term, "/a/lab", routes + COURSE_ROUTES + SITE_ROUTES


def send_request(client, method, path, fields):
    response = client.get(path) if method == "GET" else client.post(path, **fields)
    return client.poll_until_done(response)


def test_every_route_returns_expected_status_for_each_role(site_routes):
    course, prefix, routes = site_routes
    url_adapter = course.app.url_map.bind("localhost")
    assert {
        (url_adapter.match(path.split("?")[0], method)[0], method) for method, path, *_ in routes
    } == {
        (rule.endpoint, method)
        for rule in course.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    anonymous_client = course.create_anonymous_client()
    # A valid CSRF token alone must grant no access.
    anonymous_client.get(course.issue_link(Account("learner", "ada")))
    clients = (
        anonymous_client,
        ada := course.sign_in_learner("ada"),
        course.sign_in_learner("ben"),
        TermHarness.sign_in_grader(course, "Sam", "South"),
        TermHarness.sign_in_grader(course, "Noor", "North"),
        course.sign_in_staff(),
    )
    page = ada.poll_until_done(ada.post_fragment(f"{prefix}{CHALLENGE_URL}/submit", **CODE_FORM))
    receipt = re.search(r"code=([\w-]+)", page.text)[1]
    course.wait_for_queue()
    for method, path, fields, expected in routes:
        url = path.replace("RECEIPT", receipt)
        responses = [send_request(client, method, url, fields) for client in clients]
        assert tuple(response.status_code for response in responses) == expected, (method, path)
        for response in responses:
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            assert "script-src 'unsafe" not in response.headers["Content-Security-Policy"]
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            response.close()


def test_every_form_requires_csrf_token_of_its_session(site_routes):
    course, prefix, routes = site_routes
    staff, learner = course.sign_in_staff(), course.sign_in_learner()
    for method, path, fields, expected in routes:
        if method == "POST" and not path.startswith(("/api/", "/lti/")):
            # Roles are checked first, so the client must be one that may use the route.
            client, other_client = (learner, staff) if expected[-1] == 403 else (staff, learner)
            for token in ("", other_client.csrf_token):
                response = client.post(path, **fields, csrf_token=token)
                assert (response.status_code, "out of date" in response.text) == (400, True), path
    assert "No events yet" in staff.get_text(f"{prefix}/staff/learner?id=ada")


@pytest.mark.parametrize("fields", [{"opens": "2027-02-02T09:00"}, {"duration": "1 hour"}])
def test_learner_sees_nothing_before_opening_or_starting(term, fields):
    add_lesson_assignment(term, **fields)
    ada = term.sign_in_learner()
    for method, path, form, _ in ASSIGNMENT_ROUTES:
        if path.startswith(("/c/", "/runs/")):
            response = send_request(ada, method, f"/a/lab{path}", form)
            assert response.status_code == 403, path
    assert ada.get("/a/lab/c/nonexistent/code").status_code == 403
    for page in (ada.get("/"), ada.get("/a/lab")):
        assert "residual" not in page.text.casefold()
    assert term.get_gradebook("lab").get_attempts() == []
    term.move_to("02 09:00")
    ada.post("/a/lab/start")
    assert "residual_summary" in ada.get_text(f"/a/lab{CHALLENGE_URL}/code")


def test_section_grader_sees_no_other_learner_on_any_page_or_export(term):
    (term.directory / "roster.csv").write_text(
        "Student,ID,SIS Login ID,Section,hw1 (1),hw2 (2),exam (3)\nPoints Possible,,,,2,2,2\n"
        '"Okafor, Ada",ada,a1,North,,,\n"Müller, Ben",ben,b2,South,,,\n',
        "utf-8",
    )
    term_site.adopt_course(term.site.database, term.directory / "course.yaml")
    submit_code(term.sign_in_learner("ada"), "hw1", term_site.CORRECT_CODE)
    submit_code(term.sign_in_learner("ben"), "hw1", f"{term_site.VISIBLE_ONLY_CODE}# private")
    term.wait_for_queue()
    grader, instructor = term.sign_in_grader("Noor", "north"), term.sign_in_staff()
    paths = ["/a/hw1/staff", "/a/hw1/staff/report", "/staff/grades"]
    paths += [f"/a/hw1/staff/exports/{name}" for name in ("grades", "report", "feedback")]
    paths += [f"/staff/grades/export/{name}" for name in ("csv", "json", "sheet")]
    paths.append("/a/hw1/staff/exports/sheet?column=hw1")

    def read_content(client, path):
        response = client.get(path)
        assert response.status_code == 200, (path, response.text)
        if not response.data.startswith(b"PK"):
            return response.text
        with zipfile.ZipFile(io.BytesIO(response.data)) as archive:
            return "".join(name + archive.read(name).decode() for name in archive.namelist())

    other_learner = re.compile(r"\bben\b|Müller|# private")
    for path in paths:
        assert other_learner.search(read_content(instructor, path)), path
        assert re.search(r"\bada\b", content := read_content(grader, path)), path
        assert not other_learner.search(content), path
    for path in ("/a/hw1/staff?q=ller", "/a/hw1/staff/exports?column=hw1", "/staff/grades/sheet"):
        assert not other_learner.search(read_content(grader, path)), path

    instructor.post("/staff/people/learner?id=ada", section="South")
    assert "Okafor" not in grader.get_text("/a/hw1/staff")
    assert grader.get("/a/hw1/staff/attempts/1").status_code == 404
    assert "Okafor" not in read_content(grader, "/a/hw1/staff/exports/report")
    instructor.post("/staff/people/role", id="Noor", remove="1")
    assert grader.get("/staff").status_code == 401
