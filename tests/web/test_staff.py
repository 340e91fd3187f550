import csv
import io
import re
import time
import zipfile

import pytest

from judge.course.policy import Policy
from tests.web.conftest import FRAGMENT_HEADERS, TIMEOUT_SECONDS
from tests.web.samples import CHALLENGE_NAME, CORRECT_CODE, NEGATED_CODE

SPEC = """
format: 1
file: double.py
function: double
cases:
  - {name: two, args: [2]}
  - {name: three, args: [3], hidden: true}
"""


def parse_csv(response):
    return list(csv.DictReader(io.StringIO(response.data.decode("utf-8-sig"))))


def test_regrade_reloads_challenge_and_lists_score_changes(create_course, make_challenge):
    challenge = make_challenge(SPEC, reference="def double(x): return x * x")
    course = create_course(challenge)
    staff = course.sign_in_staff()
    for learner, expression in (("ada", "x + x"), ("ben", "x * x"), ("cy", "x * x")):
        course.sign_in_learner(learner).submit_code(
            f"def double(x): return {expression}", "example"
        )
    staff.post("/staff/override", id="cy", challenge="example", points="1,5", reason="effort")

    (challenge.directory / "reference.py").write_text("def double(x): return oops")
    assert "reference.py" in staff.post("/staff/regrade").text
    assert course.assignment.challenges["example"] == challenge

    (challenge.directory / "reference.py").write_text("def double(x): return 2 * x")
    staff.post("/staff/regrade")
    page = staff.poll_until_done(staff.get("/staff/regrade")).text
    assert "3 attempts regraded, 2 scores changed" in page
    assert page.index("Ben Müller") < page.index("Ada Okafor")
    totals = {row["learner"]: row["total"] for row in parse_csv(staff.get("/staff/exports/grades"))}
    assert totals == {"ada": "2", "ben": "1", "cy": "1.5"}


def test_override_requires_valid_points_and_reason_and_records_author(course):
    page = course.sign_in_staff().post("/staff/people/staff", name="Tam Lee").text
    tam = course.sign_in(re.search(r"/in/\w+", page)[0])
    for points, reason in (("5", " "), ("five", "why"), ("nan", "why"), ("-1", "why")):
        assert (
            tam.post("/staff/override", id="ada", points=points, reason=reason).status_code == 400
        )
    override_form = {"id": "ada", "challenge": CHALLENGE_NAME, "points": "50", "reason": "by mail"}
    response = tam.post("/staff/override", **override_form)
    assert (response.status_code, "Allow extra credit" in response.text) == (400, True)
    assert course.gradebook.get_adjustments() == []
    tam.post("/staff/override", **override_form, extra_credit="on")
    page = " ".join(tam.get_text("/staff/learner?id=ada").split())
    assert "50 / 12" in course.sign_in_learner().get_text("/")
    assert f"Tam Lee set {CHALLENGE_NAME} to 50: by mail" in page
    tam.post("/staff/override", id="ada", challenge=CHALLENGE_NAME, points="", reason="a mistake")
    assert "50 / 12" not in course.sign_in_learner().get_text("/")


def test_exports_contain_grades_report_and_feedback(create_course):
    roster = "Student,ID,SIS User ID,SIS Login ID,Section,Summary (7)\n"
    roster += "Points Possible,,,,,6\n"
    course = create_course(roster=roster + '"Okafor, Ada",41,s1,ada,A,\n"Rao, Cy",42,s2,cy,A,3\n')
    course.sign_in_learner("41").submit_code(CORRECT_CODE)
    staff = course.sign_in_staff()
    assert "for 1 of 2" in staff.get_text("/staff/exports?column=Summary")
    sheet = parse_csv(staff.get("/staff/exports/sheet?column=Summary"))
    assert {row["ID"]: row["Summary (7)"] for row in sheet if row["ID"]} == {"41": "6"}
    assert b"Okafor" in staff.get("/staff/exports/report").data
    with zipfile.ZipFile(io.BytesIO(staff.get("/staff/exports/feedback").data)) as archive:
        assert any(b"observed - predicted" in archive.read(name) for name in archive.namelist())


def test_exported_links_are_valid_and_formulas_are_escaped(course):
    existing_session = course.sign_in_learner("ben")
    rows = {row["id"]: row for row in parse_csv(course.sign_in_staff().post("/staff/people/links"))}
    assert rows["cy"]["name"].startswith("'=")
    assert "Ben Müller" in course.sign_in(re.search(r"/in/\w+", rows["ben"]["link"])[0]).get_text(
        "/"
    )
    assert existing_session.get("/challenges").status_code == 200


@pytest.mark.parametrize(
    "invalid_fields",
    [
        {"deadline": "03/04/2027", "timezone": "UTC"},
        {"timezone": "Mars"},
        {"release": "deadline"},
        {"release": "time"},
        {"max_attempts": "many"},
        {"per_day": "150"},
        {f"weight:{CHALLENGE_NAME}": "-1"},
    ],
)
def test_invalid_settings_are_rejected_and_form_values_preserved(course, invalid_fields):
    response = course.sign_in_staff().post("/staff/settings", grace="7 minutes", **invalid_fields)
    assert response.status_code == 400
    assert "Nothing was changed" in response.text
    assert "7 minutes" in response.text
    assert course.gradebook.get_policy() == Policy(release="immediately")


def test_cli_and_site_share_gradebook(create_course, judge_cli, grader, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "ada@example.edu.py").write_text(NEGATED_CODE)
    options = ["-c", CHALLENGE_NAME, "--out", tmp_path / "grades", "--sandbox", grader.backend_name]
    assert judge_cli("grade", tmp_path / "in", *options).returncode == 0
    course = create_course()
    assert (
        "Attempt 2, received"
        in course.sign_in_learner("ada@example.edu").submit_code(CORRECT_CODE).text
    )
    rows = parse_csv(course.sign_in_staff().get("/staff/exports/grades"))
    assert [(row["name"], row["total"]) for row in rows if row["total"]] == [("Ada Okafor", "12")]


def test_large_class_is_paginated_and_searchable(create_course):
    roster = "ID,Name\n" + "".join(f"u{n:03},Learner Number{n}\n" for n in range(260))
    staff = create_course(roster=roster).sign_in_staff()
    for path in ("/staff", "/staff/people"):
        assert len(set(re.findall(r"Number\d+", staff.get_text(f"{path}?page=3")))) == 50
        assert set(re.findall(r"Number\d+", staff.get_text(f"{path}?q=u217"))) == {"Number217"}
    assert "Computing the class's statistics" in staff.get_text("/staff")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while "of 260" not in staff.get("/staff", headers=FRAGMENT_HEADERS).text:
        assert time.monotonic() < deadline
        time.sleep(0.1)
