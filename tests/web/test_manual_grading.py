"""Manual grading through the site, of a class that was graded from downloads."""

# ruff: noqa: F811

import base64
import csv
import html
import io
import json
import re
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from msgspec.structs import replace

from benchmarks.manual_grading import REFERENCE_CODE, build_notebook
from judge.reports.feedback_files import render_feedback_file
from judge.services.grading_jobs import GradingJobs
from judge.services.term_grades import compute_assignment_grades
from judge.submission.answers import PNG_SIGNATURE
from tests.grading import notebooks as notebooks_module
from tests.grading.notebooks import build_markdown
from tests.web.graded_class import (  # noqa: F401
    ADA_MARKDOWN,
    grade_download,
    graded_class,
    graded_directory,
    read_form,
    save_grade,
    serve_class,
)
from tests.web.term_site import CORRECT_CODE, VISIBLE_ONLY_CODE, submit_code, term  # noqa: F401

LAB_URL = "/a/hw1/staff/grading/lab"
DOUBLE_URL = "/a/hw2/staff/grading/double"
REVIEW_URL = "/a/hw1/c/lab/review"
ADA_CODE = "limit = 20\nlate = max(readings)"


def edit_entry(client, graded_class, learner, entry_id, original, text, points, **fields):
    fields |= {
        f"original_text:{entry_id}": original[0],
        f"original_points:{entry_id}": original[1],
        f"text:{entry_id}": text,
        f"points:{entry_id}": points,
    }
    url = graded_class.get_answer_url(learner, suffix="/rubric")
    return client.post(url, base=0, rubric_entry=entry_id, **fields)


def preview_group(client, question_url, query, title, **action):
    """Return the preview's text and its selected answers."""
    page = client.get_text(f"{question_url}/groups?{query}")
    group_url = re.search(rf'href="([^"]+)"><strong>{title}', page)[1]
    text = html.unescape(client.post(group_url, **action).text)
    return text, re.findall(r'name="answer" value="(.+?)"', text)


def undo_latest_action(client, question_url, query):
    batch = re.search(r'"batch" value="(\w+)"', client.get_text(f"{question_url}/groups?{query}"))[
        1
    ]
    assert client.post(f"{question_url}/groups/undo?{query}", batch=batch).status_code == 303


def release_grades(staff):
    assert staff.post("/a/hw1/staff/settings/release", release="immediately").status_code == 303


def submit_notebook(graded_class, learner, notebook):
    client = graded_class.sign_in_learner(learner)
    upload = (io.BytesIO(notebook.encode()), "lab.ipynb")
    response = client.poll_until_done(client.post_fragment("/a/hw1/c/lab/submit", files=upload))
    assert response.status_code == 200, response.text
    graded_class.wait_for_queue()


def test_rubric_edits_rescore_on_both_engines(graded_directory, tmp_path, grader, database_url):
    directory = shutil.copytree(graded_directory, tmp_path / "course")
    with serve_class(directory, grader, database_url) as course:
        staff, url = course.sign_in_staff(), course.get_answer_url("ada")
        assert course.get_grade("ada").points is None
        revision = course.gradebook.get_revision()
        save_grade(staff, url, 1, 2, adjustment="−0,5", comment="a\0b", **{"line:2": "Why max?"})
        save_grade(staff, course.get_answer_url("ben"), 1)
        save_grade(staff, course.get_answer_url("eli"), 3)
        assert [course.get_grade(id).points for id in ("ada", "ben", "eli", "fay")] == [
            6.5,
            6,
            4,
            4,
        ]
        assert course.gradebook.get_revision() > revision
        revision, cause_id = course.gradebook.get_revision(), read_form(staff, url)[1][0]
        original = ("Names a cause", 2)
        assert edit_entry(staff, course, "ada", cause_id, original, "Cause", 1).status_code == 200
        assert [course.get_grade(id).points for id in ("ada", "ben")] == [5.5, 5]
        assert course.gradebook.get_revision() > revision
        stale_edit = edit_entry(staff, course, "ada", cause_id, original, "Reason", 2)
        assert (stale_edit.status_code, "Another grader" in stale_edit.text) == (400, True)
        edit_entry(
            staff, course, "ada", cause_id, ("Cause", 1), "Cause", 1, **{f"delete:{cause_id}": "on"}
        )
        assert [course.get_grade(id).points for id in ("ada", "ben")] == [4.5, None]
        release_grades(staff)
        assert course.sign_in_learner().post(REVIEW_URL, question="q2", text="?").status_code == 303
        assert "Ada Okafor" in staff.get_text("/a/hw1/staff/requests")


def test_file_rubric_changes_keep_applied_items(graded_class, grader):
    save_grade(graded_class.sign_in_staff(), graded_class.get_answer_url("ada"), 1, 2)
    spec_path = graded_class.directory / "lab" / "challenge.yaml"
    spec_path.write_text(
        spec_path.read_text()
        .replace(
            "      - {text: Names a cause, points: 2}",
            "      - {text: New, points: 4}\n      - {text: Gives a cause, points: 2}",
        )
        .replace("check, points: 1", "check, points: 0.5")
    )
    with serve_class(graded_class.directory, grader) as course:
        [score] = course.get_grade("ada").answer_scores
    assert (score.points, score.max_points) == (2.5, 6.5)
    assert score.entries == (("Gives a cause", 2), ("Proposes a check", 0.5))


@pytest.mark.parametrize(
    "fields",
    [
        {"adjustment": "nan"},
        {"adjustment": "two"},
        {"line:9": "x"},
        {"entry": "-1"},
        {"comment": "x" * 10_001},
    ],
)
def test_invalid_form_saves_nothing(graded_class, fields):
    url = graded_class.get_answer_url("ada")
    assert (
        graded_class.sign_in_staff().post(url, base=0, is_confirmed="on", **fields).status_code
        == 400
    )
    assert graded_class.get_grade("ada").points is None


def test_answer_is_rendered_and_sanitized(graded_class):
    page = graded_class.sign_in_staff().get(graded_class.get_answer_url("ada")).text
    assert "<em>drifted</em>" in page and "<msup>" in page and "token-builtin" in page
    assert "alert(1)" not in page


def test_answer_whose_code_fails_shows_the_cause(graded_class):
    notebook = build_notebook("A plot.", "import absent_plots\nabsent_plots.show(readings)")
    upload = (io.BytesIO(notebook.encode()), "lab.ipynb")
    graded_class.sign_in_learner("ben").post("/a/hw1/c/lab/submit", files=upload)
    graded_class.wait_for_queue()
    page = graded_class.sign_in_staff().get_text(graded_class.get_answer_url("ben"))
    assert "absent_plots is not available in this challenge" in page


def test_code_quality_question_shows_code_and_deducts(graded_class):
    staff, key = graded_class.sign_in_staff(), ("cy", "hw2", "tidy", "style")
    url = graded_class.get_answer_url(*key)
    assert "tmp = x" in staff.get_text(url)
    rubric_url = graded_class.get_answer_url(*key, suffix="/rubric")
    staff.post(rubric_url, base=0, **{"text:new": "Vague names", "points:new": "-2"})
    save_grade(staff, url, 1)
    assert graded_class.get_grade(*key[:3]).points == 13


def test_group_action_is_previewed_and_undone(graded_class):
    staff, query = graded_class.sign_in_staff(), "question=q2"
    entry_id = read_form(staff, graded_class.get_answer_url("ben"))[1][0]
    save_grade(staff, graded_class.get_answer_url("cy"), 2, comment="Own")
    action = {"entry": entry_id, "comment": "Shared"}
    text, answers = preview_group(staff, LAB_URL, query, "Identical answers", **action)
    assert len(answers) == 2 and "3 / 3" in text and graded_class.get_grade("ben").points is None
    staff.post(f"{LAB_URL}/groups/apply?{query}", answer=answers, **action)
    staff.post(f"{LAB_URL}/groups/apply?{query}", answer=answers, adjustment=-1)  # a stale preview
    assert "Skipped 2 answers" in staff.get_text(f"{LAB_URL}/groups?{query}")
    assert [graded_class.get_grade(id).points for id in ("ben", "cy")] == [6, 7]
    assert graded_class.get_grade("cy").answer_scores[0].comment == "Own\n\nShared"
    _, blank_answers = preview_group(staff, LAB_URL, query, "Blank answers", is_confirmed="on")
    staff.post(f"{LAB_URL}/groups/apply?{query}", answer=blank_answers, is_confirmed="on")
    assert graded_class.get_grade("dee").points == 4
    undo_latest_action(staff, LAB_URL, query)
    save_grade(staff, graded_class.get_answer_url("ben"), 2)
    undo_latest_action(staff, LAB_URL, query)
    assert [graded_class.get_grade(id).points for id in ("ben", "cy", "dee")] == [5, 5, None]
    assert graded_class.get_grade("cy").answer_scores[0].comment == "Own"


def test_partial_credit_for_a_diagnosis_without_manual_questions(graded_class):
    staff = graded_class.sign_in_staff()

    def get_points():
        return [
            graded_class.get_grade(id, "hw2", "double").points for id in ("ada", "ben", "cy", "dee")
        ]

    for adjustment, expected in (("7", [7, 7, 10, 5]), ("9", [10, 10, 10, 5])):
        _, answers = preview_group(
            staff, DOUBLE_URL, "", "Diagnosis: [\\w-]*sign", adjustment=adjustment
        )
        staff.post(f"{DOUBLE_URL}/groups/apply", answer=answers, adjustment=adjustment)
        assert get_points() == expected
    for expected in ([7, 7, 10, 5], [0, 0, 10, 5]):
        undo_latest_action(staff, DOUBLE_URL, "")
        assert get_points() == expected


def test_best_attempt_includes_partial_credit(graded_class):
    gradebook = graded_class.site.database.get_gradebook("hw2")
    gradebook.set_policy(replace(gradebook.get_policy(), attempt="best"))
    staff, ada = graded_class.sign_in_staff(), graded_class.sign_in_learner()
    key = ("ada", "hw2", "double")
    save_grade(staff, graded_class.get_answer_url(*key, question=""), adjustment=7)
    for code, expected in ((VISIBLE_ONLY_CODE, 7), (CORRECT_CODE, 10)):  # they score 5 and 10
        assert submit_code(ada, "hw2", code).status_code == 200
        graded_class.wait_for_queue()
        assert graded_class.get_grade(*key).points == expected
    save_grade(staff, graded_class.get_answer_url(*key, question=""), adjustment=-4)
    assert graded_class.get_grade(*key).points == 6


def list_answer_ids(client):
    return set(map(int, re.findall(r"/answers/(\d+)", client.get_text(f"{DOUBLE_URL}/answers"))))


def test_answer_list_follows_new_attempts(graded_directory, tmp_path, grader, database_url):
    directory = shutil.copytree(graded_directory, tmp_path / "course")
    with serve_class(directory, grader, database_url) as graded_class:
        staff, learners = graded_class.sign_in_staff(), {"ada", "ben", "cy", "dee"}
        for learner in ("ada", "eli", "ada", "ben"):
            previous_ids = list_answer_ids(staff)
            submit_code(graded_class.sign_in_learner(learner), "hw2", CORRECT_CODE)
            graded_class.wait_for_queue()
            learners.add(learner)
            counted_ids = {
                graded_class.get_grade(id, "hw2", "double").attempt.id for id in learners
            }
            assert previous_ids != list_answer_ids(staff) == counted_ids


def test_grade_is_saved_while_a_newer_attempt_is_queued(graded_class, monkeypatch):
    is_released, run_job = threading.Event(), GradingJobs._run_job

    def run_job_after_release(*arguments):
        is_released.wait(30)
        return run_job(*arguments)

    monkeypatch.setattr(GradingJobs, "_run_job", run_job_after_release)
    key, staff = ("ada", "hw2", "double"), graded_class.sign_in_staff()
    url, previous_ids = graded_class.get_answer_url(*key, question=""), list_answer_ids(staff)
    try:
        code = (graded_class.directory / "hw2/ada/double.py").read_text()
        graded_class.sign_in_learner("ada").post_fragment("/a/hw2/c/double/submit", code=code)
        assert graded_class.get_grade(*key).result.status == "ungraded"
        assert list_answer_ids(staff) == previous_ids
        save_grade(staff, url, adjustment=3)
    finally:
        is_released.set()
    graded_class.wait_for_queue()
    assert graded_class.get_grade(*key).points == 3


def test_answer_list_follows_the_slip_days_of_an_earlier_assignment(term):
    first, second = term.get_gradebook("hw1"), term.get_gradebook("hw2")
    policy = first.get_policy()
    first.set_policy(replace(policy, extensions={"ada": "3 days"}))
    second.set_policy(replace(second.get_policy(), attempt="latest-on-time"))
    for time, name in (("10 10:00", "hw1"), ("14 10:00", "hw2"), ("16 10:00", "hw2")):
        term.move_to(time)
        submit_code(term.sign_in_learner(), name, CORRECT_CODE)
    term.wait_for_queue()
    staff, (on_time_attempt, late_attempt) = term.sign_in_staff(), second.get_attempts()
    assert list_answer_ids(staff) == {late_attempt.id}
    first.set_policy(policy)  # hw1 now spends both slip days
    assert list_answer_ids(staff) == {on_time_attempt.id}


def test_concurrent_graders_get_different_answers(graded_class):
    clients = [graded_class.sign_in_staff() for _ in range(6)]
    with ThreadPoolExecutor(6) as executor:
        urls = list(
            executor.map(lambda client: client.get(f"{LAB_URL}/next?question=q2").location, clients)
        )
    assert len(set(urls)) == 6 and urls.count(f"{LAB_URL}/answers?question=q2") == 1
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=6)):
        assert (
            "/answers/" in graded_class.sign_in_staff().get(f"{LAB_URL}/next?question=q2").location
        )


def test_conflicting_grade_is_shown_and_kept(graded_class):
    noor, tam = graded_class.sign_in_grader("noor"), graded_class.sign_in_grader("tam")
    url = graded_class.get_answer_url("ada")
    base, _ = read_form(tam, url)
    assert "Tam Vo has this answer open" in noor.get_text(url)
    save_grade(noor, url, 1, comment="From Noor")
    assert tam.post(url, base=base, action="next").status_code == 303  # an untouched form
    conflict = tam.post(url, base=base, adjustment=1, comment="From Tam")
    assert conflict.status_code == 409 and "From Noor" in conflict.text
    assert "From Tam</textarea>" in conflict.text and graded_class.get_grade("ada").points == 6
    assert "From Tam" in noor.get_text(url)
    save_grade(tam, url, adjustment=1, comment="From Tam")
    assert graded_class.get_grade("ada").points == 5
    assert "From Noor" in tam.get_text("/a/hw1/staff/learner?id=ada")


@pytest.mark.parametrize(("path", "field"), [("comment", "text"), ("override", "points")])
def test_conflicting_comment_or_override_is_shown(graded_class, path, field):
    noor, tam = graded_class.sign_in_grader("noor"), graded_class.sign_in_grader("tam")
    url, fields = f"/a/hw1/staff/{path}", {"id": "ada", "reason": "oral"}
    assert noor.post(url, base="", **fields, **{field: "1.25"}).status_code == 303
    conflict = tam.post(url, base="", **fields, **{field: "2.75"})
    assert conflict.status_code == 409
    assert all(text in conflict.text for text in ("Noor Haddad", "1.25", "2.75</textarea>"))
    assert tam.post(url, base="1.25", **fields, **{field: "2.75"}).status_code == 303


def test_new_attempt_keeps_unchanged_answers_and_flags_changed_ones(graded_class):
    staff, first_url = graded_class.sign_in_staff(), graded_class.get_answer_url("ada")
    save_grade(staff, first_url, 1, **{"line:2": "Why max?"})
    submit_notebook(
        graded_class, "ada", build_notebook(ADA_MARKDOWN, ADA_CODE, f"{REFERENCE_CODE}mean = 0")
    )
    assert graded_class.get_grade("ada").points == 2
    assert "Another attempt counts" in staff.get_text(first_url)
    submit_notebook(graded_class, "ada", build_notebook("Rewritten.", f"# new\n{ADA_CODE}"))
    assert graded_class.get_grade("ada").points is None
    assert "Ada Okafor" in staff.get_text(f"{LAB_URL}/answers?question=q2&status=changed")
    url = graded_class.get_answer_url("ada")
    assert "changed after it was graded" in staff.get_text(url)
    save_grade(staff, url, action="keep")
    grade = graded_class.get_grade("ada")
    assert (grade.points, grade.answer_scores[0].line_comments[0].line) == (6, 3)


def test_regrade_request_follows_release_and_window(graded_class):
    staff, ada = graded_class.sign_in_staff(), graded_class.sign_in_learner("ada")
    save_grade(staff, graded_class.get_answer_url("ada"), 1, comment="Secret until release")
    learner_urls = (REVIEW_URL, "/a/hw1/c/lab/code")
    assert not any(
        text in ada.get_text(url) for url in learner_urls for text in ("Secret", "a cause")
    )
    assert ada.post(REVIEW_URL, question="q2", text="Early").status_code == 400
    with time_machine.travel(datetime.now(UTC) + timedelta(days=10)) as clock:
        release_grades(staff)
        assert all("Secret until release" in ada.get_text(url) for url in learner_urls)
        assert ada.post(REVIEW_URL, question="q2", text="I did <b>check").status_code == 303
        assert ada.post(REVIEW_URL, question="q2", text="Again").status_code == 400
        assert (
            "I did &lt;b&gt;check"
            in graded_class.sign_in_grader("noor").get("/a/hw1/staff/requests").text
        )
        sam = graded_class.sign_in_grader("sam")
        assert "I did" not in sam.get_text("/a/hw1/staff/requests")
        assert sam.post("/a/hw1/staff/requests/1", text="No").status_code == 404
        assert staff.post("/a/hw1/staff/requests/1", text="Agreed").status_code == 303
        assert staff.post("/a/hw1/staff/requests/1", text="Denied").status_code == 409
        for page in (ada.get_text(REVIEW_URL), staff.get_text("/a/hw1/staff/learner?id=ada")):
            assert "I did <b>check" in page and "Agreed" in page and "Denied" not in page
        staff.post("/a/hw1/staff/requests/1", text="Revised", base="Agreed")
        history = staff.get_text("/a/hw1/staff/learner?id=ada")
        assert 'replaced response by Instructor: "Agreed"' in history and "Revised" in history
        assert "I did" not in graded_class.sign_in_learner("ben").get_text(REVIEW_URL)
        clock.shift(timedelta(days=7, minutes=1))
        refusal = ada.post(REVIEW_URL, question="q1", text="Too late")
        assert refusal.status_code == 400 and "has closed" in refusal.text


def test_grader_is_limited_to_their_sections(graded_class):
    noor, sam = graded_class.sign_in_grader("noor"), graded_class.sign_in_grader("sam")
    page = sam.get_text(f"{LAB_URL}/answers?question=q2")
    assert re.findall(r'answers/\d+\?question=q2">(.+?)<', page) == ["Ben Müller", "Fay Lund"]
    ada_url = graded_class.get_answer_url("ada")
    assert sam.post(ada_url, base=0, adjustment=1).status_code == 404
    answers = [f"{graded_class.get_grade(id).attempt.id}:0" for id in ("ben", "cy")]
    sam.post(f"{LAB_URL}/groups/apply?question=q2", answer=answers, adjustment=1)
    assert [graded_class.get_grade(id).points for id in ("ben", "cy")] == [5, None]
    save_grade(noor, ada_url, 1)
    entry_id = read_form(noor, ada_url)[1][0]
    refusal = edit_entry(sam, graded_class, "ben", entry_id, ("Names a cause", 2), "Cause", 0)
    assert "outside your sections" in refusal.text and graded_class.get_grade("ada").points == 6


def test_anonymous_pages_have_no_names(graded_class):
    staff, query = graded_class.sign_in_staff(), "?question=q2"
    save_grade(staff, graded_class.get_answer_url("ada"), 1, comment="Good, Ada")
    release_grades(staff)
    graded_class.sign_in_learner("ada").post(REVIEW_URL, question="q2", text="Thanks, Ada Okafor")
    staff.post("/a/hw1/staff/grading/settings", anonymous="on")
    assert "max" in staff.get_text(graded_class.get_answer_url("ada"))
    pending_urls, seen_urls = ["/a/hw1/staff/grading"], set()
    while pending_urls:
        page = staff.get_text(pending_urls.pop())
        page = re.sub(
            r'(?s)<textarea name="comment".*?</textarea>|"csrf_token" value=".+?"', "", page
        )
        assert not re.search(r"(?i)\b(ada|okafor|ben|müller|rao|silva|novak|lund|owls)\b", page)
        urls = set(re.findall(r'href="(/a/hw1/staff/(?:grading|requests)[^"]*)"', page))
        pending_urls += urls - seen_urls
        seen_urls |= urls
    assert {f"{LAB_URL}/groups{query}", "/a/hw1/staff/requests"} < seen_urls and len(seen_urls) > 12


def test_unusual_submissions_can_be_graded_anonymously(graded_class, judge_cli, grader):
    directory = graded_class.directory
    image = base64.b64encode(PNG_SIGNATURE + b"invented").decode()
    pasted_figure = build_markdown(
        "![plot](attachment:a.png)", "q2", answer=True, attachments={"a.png": {"image/png": image}}
    )
    notebooks = {
        "ben": notebooks_module.build_notebook(
            build_markdown("Unmarked, by\nMüller"), REFERENCE_CODE
        ),
        "cy": notebooks_module.build_notebook(REFERENCE_CODE, pasted_figure),
        "dee": "{not JSON",
    }
    for learner, text in notebooks.items():
        (directory / "hw1" / learner / "lab.ipynb").write_text(text)
    course_path = directory / "course.yaml"
    options = "[lab], anonymous_grading: true, regrade_window: never, release: immediately"
    course_path.write_text(course_path.read_text().replace("[lab]", options))
    grade_download(judge_cli, grader, directory, "hw1")
    staff, pages = graded_class.sign_in_staff(), {}
    for learner in notebooks:
        url = graded_class.get_answer_url(learner)
        pages[learner] = staff.get_text(url)
        save_grade(staff, url, adjustment=1)
    assert "Unmarked, by\n[name]" in pages["ben"] and f"base64,{image}" in pages["cy"]
    assert [graded_class.get_grade(learner).points for learner in notebooks] == [5, 5, 1]
    assert "No answer found" in staff.get_text(f"{LAB_URL}/groups?question=q2")
    refusal = graded_class.sign_in_learner("dee").post(REVIEW_URL, question="q2", text="Why?")
    assert "takes no regrade requests" in refusal.text


def test_points_and_comments_reach_every_export(graded_class, judge_cli, grader):
    staff, directory = graded_class.sign_in_staff(), graded_class.directory
    feedback = ("Names a cause", "=Well <i>argued", "Why max?")
    save_grade(
        staff, graded_class.get_answer_url("ada"), 1, comment=feedback[1], **{"line:2": feedback[2]}
    )
    output = grade_download(judge_cli, grader, directory, "hw1", "--pages", "--format", "json")
    lab = json.loads(output)["marks"][0]["challenges"]["lab"]
    assert (lab["final_score"], lab["manual_questions"][0]["comment"]) == (6, feedback[1])
    with (directory / "grades/hw1/grades.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert (row["total"], row["lab q2 points"]) == ("6", "2")
    class_grades = compute_assignment_grades(graded_class.assignment.definition)
    ada_grade = class_grades.grades[0]
    archive = zipfile.ZipFile(io.BytesIO(render_feedback_file("a.zip", class_grades, ada_grade)))
    documents = [
        row["lab q2 feedback"],
        next((directory / "grades/hw1").rglob("ada.html")).read_text(),
        (directory / "grades/hw1/report.html").read_text(),
        archive.read(archive.namelist()[0]).decode(),
        *(render_feedback_file(name, class_grades, ada_grade) for name in ("a.py", "a.ipynb")),
        judge_cli("history", "ada", "--assignment", "hw1", cwd=directory).stdout,
    ]
    for index, document in enumerate(documents):
        assert all(text in html.unescape(document) for text in feedback), index
    term = judge_cli("export", "--course", "course.yaml", "--format", "json", cwd=directory)
    assert json.loads(term.stdout)["learners"][0]["assignments"]["hw1"]["total"] == 6
