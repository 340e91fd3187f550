"""A course's site: separate assignments, held results, timed exams and edits without a restart."""

# ruff: noqa: F811

import html
import io
import json
import re

from judge.services.course_edits import adopt_course
from judge.storage.accounts import PRACTICE_ACCOUNT
from judge.web.site import Site
from tests.web.samples import NEGATED_IF_LONG_CODE, build_notebook
from tests.web.term_site import (
    CORRECT_CODE,
    COURSE_YAML,
    NEGATE_CODE,
    VISIBLE_ONLY_CODE,
    TermHarness,
    submit_code,
    term,  # noqa: F401
)


def get_visible_text(client, path):
    return " ".join(re.sub(r"<[^>]+>", " ", client.get_text(path)).split())


def read_form(client, path):
    """Return the fields that a browser would send for an unedited settings form."""
    original = html.unescape(re.search(r'name="original" value="(.*?)"', client.get(path).text)[1])
    return {**json.loads(original), "original": original}


def test_challenge_in_two_assignments_shares_no_draft_attempt_or_override(term):
    term.move_to("11 12:00")
    ada, staff = term.sign_in_learner(), term.sign_in_staff()
    submit_code(ada, "hw1", f"{CORRECT_CODE}# first week")
    staff.post("/a/hw1/staff/override", id="ada", points="1", reason="oral")
    editor = ada.get_text("/a/hw2/c/double/code")
    assert ("first week" in editor, "None yet" in editor) == (False, True)
    assert ada.get("/a/hw2/c/double/attempts/1").status_code == 404
    assert staff.get("/a/hw2/staff/attempts/1").status_code == 404
    assert "oral" not in staff.get_text("/a/hw2/staff/learner?id=ada")


def test_held_pages_do_not_depend_on_hidden_results(term):
    """Ada's best attempt is late and Cy's is on time, which would show in their slip days."""
    staff = term.sign_in_staff()
    staff.post("/a/hw1/staff/settings", attempt="best", release="never", max_attempts="3")
    clients = {learner: term.sign_in_learner(learner) for learner in ("ada", "cy")}
    pages = {learner: [] for learner in clients}
    for time, codes in (
        ("07 12:00", (VISIBLE_ONLY_CODE, CORRECT_CODE)),
        ("09 11:00", (CORRECT_CODE, VISIBLE_ONLY_CODE)),
    ):
        for (learner, client), code in zip(clients.items(), codes, strict=True):
            term.move_to(time)
            pages[learner].append(submit_code(client, "hw1", code).text)
    term.wait_for_queue()
    staff.post("/a/hw1/staff/override", id="ada", points="0.25", reason="oral")
    staff.post("/a/hw1/staff/comment", id="ada", challenge="double", text="See me")
    for learner, client in clients.items():
        term.move_to("17 11:00")  # needs both slip days
        pages[learner].append(submit_code(client, "hw2", CORRECT_CODE).text)
        term.wait_for_queue()
        client.post("/a/hw1/c/double/draft", code="")
        pages[learner] += map(client.get_text, ["/", "/a/hw1", "/a/hw1/c/double/code"])
    identity = (
        r'Ada Okafor|Cy Rao|learner/\w+|csrf_token" value=".*?"|attempts/\d+|\d+-[0-9a-f]{20}'
    )
    ada_pages, cy_pages = ([re.sub(identity, "", page) for page in pages[id]] for id in clients)
    assert ada_pages == cy_pages

    staff.post("/a/hw1/staff/settings/release", release="immediately")
    assert "using 1 slip day" in clients["ada"].get_text("/a/hw2/c/double/code")
    assert "using 2 slip days" in clients["cy"].get_text("/a/hw2/c/double/code")


def test_results_are_held_by_default_until_the_deadline(term, judge_cli):
    ada, staff = term.sign_in_learner(), term.sign_in_staff()
    assert "visible cases only" in submit_code(ada, "hw1", VISIBLE_ONLY_CODE).text
    term.wait_for_queue()
    assert "three" not in ada.get_text("/a/hw1/c/double/attempts/1")
    term.move_to("08 12:01")
    assert "three" in ada.get_text("/a/hw1/c/double/attempts/1")
    assert "Grade so far 50% B" in get_visible_text(ada, "/")
    term.move_to("12 12:01")
    response = submit_code(ada, "hw1", CORRECT_CODE)
    assert (response.status_code, "closed" in response.text) == (403, True)
    options = ["--course", term.directory / "course.yaml", "--out", term.directory / "grades"]
    exported = json.loads(judge_cli("export", *options, "--format", "json").stdout)
    for document in (exported, json.loads(staff.get("/staff/grades/export/json").data)):
        ada_grade = document["learners"][0]
        assert (ada_grade["learner"], ada_grade["assignments"]["hw1"]["total"]) == ("ada", 1)


def test_single_assignment_holds_results_unless_it_is_practice(create_course):
    practice = create_course(roster=None)
    learner = practice.sign_in(practice.issue_link(PRACTICE_ACCOUNT))
    assert "verdict failed" in learner.submit_code(NEGATED_IF_LONG_CODE).text
    course = create_course(policy=None)
    ada = course.sign_in_learner()
    assert "verdict passed" in ada.submit_code(NEGATED_IF_LONG_CODE).text
    course.wait_for_queue()
    course.sign_in_staff().post("/staff/settings/release", release="immediately")
    assert "verdict failed" in ada.get_text("/c/residual-summary/attempts/2")


def test_exam_timer_starts_once_and_includes_extra_time(term):
    staff, ada, ben = term.sign_in_staff(), term.sign_in_learner(), term.sign_in_learner("ben")
    assert ada.post("/a/exam/start").status_code == 403
    staff.post("/a/exam/staff/settings/extension", id="ben", extra_time="50%")
    term.move_to("16 10:00")
    assert "1 hour 30 minutes" in ben.get_text("/a/exam")
    for time in ("16 10:00", "16 10:50"):
        term.move_to(time)
        for client in (ada, ben):
            client.post("/a/exam/start")
    term.move_to("16 11:10")
    assert "Time is up" in ada.get_text("/a/exam/c/negate/code")
    assert submit_code(ada, "exam", NEGATE_CODE, "negate").status_code == 403
    assert submit_code(ben, "exam", NEGATE_CODE, "negate").status_code == 200
    staff.post("/a/exam/staff/settings/exam-reset", id="ada")
    assert "Start the exam" in ada.get_text("/a/exam")
    term.move_to("18 12:00")
    assert ada.post("/a/exam/start").status_code == 403
    assert ada.get("/a/exam/c/negate/code").status_code == 403


def test_accommodations_are_granted_and_removed(term):
    staff, ada = term.sign_in_staff(), term.sign_in_learner()
    staff.post("/a/hw1/staff/settings", max_attempts="1")
    statuses = [submit_code(ada, "hw1", CORRECT_CODE).status_code for _ in range(2)]
    path = "/a/hw1/staff/settings/extension"
    assert staff.post(path, id="ada", extra_attempts="two").status_code == 400
    staff.post(path, id="ada", extra_attempts="1", until="1 day", excused=["on", ""])
    assert [*statuses, submit_code(ada, "hw1", CORRECT_CODE).status_code] == [200, 403, 200]
    assert re.search(r"9 Feb 2027, 12:00 UTC \(extended\).* excused", get_visible_text(ada, "/"))
    staff.post(path, id="ada")
    assert not re.search("extended|excused", get_visible_text(ada, "/"))


def test_roster_and_assignment_edits_reach_another_process_and_survive_the_file(term, grader):
    other_site = TermHarness(Site(term.site.database, grader, "http://localhost"), None, None)
    staff, ben = term.sign_in_staff(), other_site.sign_in_learner("ben")
    page = staff.post("/staff/people/learner", id="dee", name="Dee <Park>", section="South").text
    dee = other_site.sign_in(re.search(r"/in/\w+", page)[0])
    assert staff.post("/staff/people/learner", id="ada", name="Other").status_code == 400
    staff.post("/staff/people/drop", id="ben")
    assignment = {"name": "extra", "category": "homework", "challenges": "negate"}
    for invalid_fields in ({"name": "hw1"}, {"name": "../x"}, {"name": ""}, {"challenges": "nope"}):
        response = staff.post("/staff/assignments/new", **assignment | invalid_fields)
        assert (response.status_code, "Nothing was created" in response.text) == (400, True)
    staff.post("/staff/assignments/new", **assignment, title="Bonus work")
    staff.post("/a/hw1/staff/settings", **{"section_deadline:South": "2027-02-09T15:00"})
    staff.post("/staff/scheme", slip_days="5")

    (term.directory / "course.yaml").write_text(COURSE_YAML.replace("Arithmetic", "Algebra"))
    assert adopt_course(term.site.database, term.directory / "course.yaml") == []
    home = get_visible_text(dee, "/")
    for expected in ("Algebra", "Bonus work", "Due Tue 9 Feb 2027, 15:00", "5 of 5"):
        assert expected in home
    assert "verdict passed" in submit_code(dee, "extra", NEGATE_CODE, "negate").text
    assert ben.get("/a/hw1").status_code == 401
    assert "dee" in staff.get_text("/staff/log")
    other_site.wait_for_queue()
    other_site.site.jobs.close()


def test_stale_settings_form_keeps_a_colleagues_change(term):
    staff, path = term.sign_in_staff(), "/a/hw1/staff/settings"
    stale_form = read_form(staff, path) | {"deadline": "2027-02-08T12:00"}  # as a picker sends it
    previous_policy = term.get_gradebook("hw1").get_policy()
    assert staff.post(path, **stale_form).status_code == 303
    assert term.get_gradebook("hw1").get_policy() == previous_policy
    staff.post(path, **read_form(staff, path) | {"deadline": "2027-02-09T12:00"})
    staff.post(path, **stale_form | {"cooldown": "5 minutes"})
    policy = term.get_gradebook("hw1").get_policy()
    assert (policy.deadline, policy.cooldown) == ("2027-02-09 12:00", "5 minutes")


def test_starter_has_the_learners_parameters_and_only_visible_data_is_served(
    create_course, make_challenge
):
    spec = """
    format: 1
    file: answer.py
    parameters: {factor: {integers: [1000, 9999]}}
    data: [train.csv, {path: test.csv, hidden: true}]
    cases: [{name: value, variable: answer}]
    """
    source = "factor = {{ factor }}\nanswer = 2 * factor\n"
    files = {"train.csv": "x\n1\n", "test.csv": "x\n2\n"}
    course = create_course(make_challenge(spec, reference=source, starter=source, **files))
    ada = course.sign_in_learner()
    starter = ada.get("/c/example/files/answer.py").text
    assert re.match(r"factor = \d{4}\n", starter)
    assert starter in ada.get_text("/c/example/code")
    assert "verdict passed" in ada.submit_code(starter, "example").text
    paths = ["train.csv", "test.csv", "reference.py"]
    assert [ada.get(f"/c/example/files/{path}").status_code for path in paths] == [200, 404, 404]


def test_notebook_challenge_is_downloaded_and_uploaded(create_course, make_challenge):
    spec = "{format: 1, file: lab.ipynb, cases: [{name: slope, variable: slope}]}"
    notebooks = {
        "reference.ipynb": build_notebook("slope = 2"),
        "starter.ipynb": build_notebook("slope = ..."),
    }
    ada = create_course(make_challenge(spec, **notebooks)).sign_in_learner()
    assert "<textarea" not in ada.get_text("/c/example/code")
    starter = ada.get("/c/example/files/lab.ipynb").data
    upload = io.BytesIO(starter.replace(b"...", b"1 + 1")), "lab (1).ipynb"
    assert "verdict passed" in ada.submit_code(challenge="example", files=upload).text
