import html
import io
import re
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from limits import parse

from judge.errors import SandboxError
from judge.feedback import summary
from judge.feedback.redact import for_learner
from judge.services import grading_jobs
from judge.spec.loader import build_challenge
from judge.web import background_runs
from judge.web.guards import RATE_LIMITS
from tests.web.samples import (
    CHALLENGE_NAME,
    CORRECT_CODE,
    NEGATED_CODE,
    NEGATED_IF_LONG_CODE,
    build_notebook,
)

CHALLENGE_URL = f"/c/{CHALLENGE_NAME}"


def build_upload_form(filename, content):
    return {"files": (io.BytesIO(content), filename)}


def test_feedback_matches_judge_check(course, grade):
    result = for_learner(grade(course.assignment.challenges[CHALLENGE_NAME], NEGATED_CODE))
    page = html.unescape(course.sign_in_learner().submit_code(NEGATED_CODE).text)
    assert result.diagnoses[0].id == "sign"
    for text in (summary.format_headline(result), result.diagnoses[0].message):
        assert text in page
    assert all(case.name in page and case.message in page for case in result.cases)
    assert course.gradebook.get_current_results()[1, CHALLENGE_NAME].result.score == result.score


def test_load_error_is_shown_once_outside_collapsed_cases(course):
    expanded_html, collapsed_html = (
        course.sign_in_learner().run_code("def f(:").text.split("<details", 1)
    )
    assert re.sub("<[^>]+>", "", expanded_html).count("SyntaxError") == 1
    assert "5 not passed" in collapsed_html


def test_run_uses_visible_cases_only_and_creates_no_attempt(course):
    page = course.sign_in_learner().run_code(NEGATED_IF_LONG_CODE, hidden="1").text
    assert "5 of 5 visible cases passed" in page
    assert course.gradebook.get_attempts() == []
    assert (
        "of 12 cases passed"
        in course.sign_in_staff().run_code(NEGATED_IF_LONG_CODE, hidden="1").text
    )


def test_output_of_hidden_case_is_redacted_for_learner(course):
    printing_code = CORRECT_CODE.replace(
        "    r =", "    if len(observed) > 5: print('SP' + 'Y'); 1 / 0\n    r ="
    )
    ada = course.sign_in_learner()
    course.assignment.challenges[CHALLENGE_NAME] = disable_shrinking(
        course.assignment.challenges[CHALLENGE_NAME]
    )
    assert "SPY" not in ada.submit_code(printing_code).text + ada.get_text(
        f"{CHALLENGE_URL}/attempts/1"
    )
    assert "SPY" in course.sign_in_staff().get_text("/staff/attempts/1")


def disable_shrinking(challenge):
    """A shrunk input is not a hidden case, so the output for it may be displayed."""
    spec = b"shrink: false\n" + challenge.files["challenge.yaml"]
    return build_challenge(challenge.directory, {**challenge.files, "challenge.yaml": spec})


@pytest.mark.parametrize(
    "policy",
    [
        {"release": "never"},
        {"release": "2999-01-01"},
        {"release": "deadline", "deadline": "2999-01-01"},
        {"release": "deadline", "deadline": "2020-01-01", "extensions": {"ada": "2999-01-01"}},
    ],
)
def test_pass_and_hidden_failure_are_indistinguishable_before_release(create_course, policy):
    course = create_course()
    course.set_policy(attempt="best", **policy)
    ada = course.sign_in_learner()

    def fetch_learner_pages():
        pages = [
            ada.get_text(path)
            for path in ("/", f"{CHALLENGE_URL}/code", f"{CHALLENGE_URL}/attempts/1")
        ]
        return re.sub(r'"csrf_token" value=".+?"', "", "".join(pages))

    result_pages = [ada.submit_code(code).text for code in (NEGATED_IF_LONG_CODE, CORRECT_CODE)]
    result_cards = [
        re.search(r'<div class="result">.*?Receipt', page, re.DOTALL)[0] for page in result_pages
    ]
    assert result_cards[0] == result_cards[1]
    assert "5 of 5 visible cases passed" in result_cards[0]

    # The learner's pages must not depend on the submit_response results or adjustments.
    course.wait_for_queue()
    original_pages, result_records = fetch_learner_pages(), course.gradebook.get_current_results()
    assert [record.result.status for record in result_records.values()] == ["failed", "passed"]
    for attempt_id, other_id in ((1, 2), (2, 1)):
        swapped_record = result_records[other_id, CHALLENGE_NAME]
        course.gradebook.add_result(
            attempt_id, swapped_record.result, "swapped", swapped_record.versions
        )
    for challenge_name in (CHALLENGE_NAME, ""):
        course.gradebook.add_override("ada", challenge_name, 3, "a reason")
        course.gradebook.add_comment("ada", challenge_name, "Mind long inputs.")
    assert fetch_learner_pages() == original_pages

    course.set_policy()
    assert all(text in fetch_learner_pages() for text in ("a frosty month", "Mind long", "3 / 12"))
    assert "a reason" not in fetch_learner_pages()


def test_visible_mistakes_are_diagnosed_before_release(course):
    course.set_policy(release="never")
    assert 'class="diagnosis' in course.sign_in_learner().submit_code(NEGATED_CODE).text
    course.wait_for_queue()


def test_concurrent_submissions_cannot_exceed_attempt_limit(course):
    course.set_policy(max_attempts=2)
    clients = [course.sign_in_learner() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(
            pool.map(lambda client: client.submit_code(CORRECT_CODE).status_code, clients)
        )
    assert statuses == [200, 200, 403, 403, 403, 403]
    assert len(course.gradebook.get_attempts()) == 2
    assert "no attempts left" in clients[0].submit_code("# kept").text
    assert "# kept" in clients[0].get_text(f"{CHALLENGE_URL}/code")
    assert clients[0].run_code(CORRECT_CODE).status_code == 200


def test_late_submission_is_penalized_until_extension_is_granted(course):
    staff, ada = course.sign_in_staff(), course.sign_in_learner()
    staff.post("/staff/settings", deadline="2020-01-01T12:00", timezone="UTC", once="25")
    assert "9 / 12" in ada.submit_code(CORRECT_CODE).text
    staff.post("/staff/settings/extension", id="ada", until="2999-01-01")
    assert "9 / 12" not in ada.get_text(f"{CHALLENGE_URL}/code")
    assert "1 Jan 2999" in ada.get_text("/")


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        ("residual_summary.py", CORRECT_CODE.encode()),
        ("C:\\Users\\ada\\Übung (1).PY", CORRECT_CODE.replace("\n", "\r\n").encode("utf-16")),
        ("../Untitled3.ipynb", build_notebook("%matplotlib inline\n" + CORRECT_CODE)),
    ],
)
def test_upload_takes_precedence_over_editor_text(course, filename, content):
    ada = course.sign_in_learner()
    assert (
        "12 of 12 points"
        in ada.submit_code(NEGATED_CODE, **build_upload_form(filename, content)).text
    )
    [(stored_name, stored_content)] = course.gradebook.read_files(1).items()
    assert (stored_content, bool(re.search(r"[/\\]", stored_name))) == (content, False)
    assert "r = observed - predicted" in ada.get_text(f"{CHALLENGE_URL}/attempts/1")


def build_zip(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def test_code_in_an_uploaded_zip_is_graded(course):
    files = {"hw.ipynb": build_notebook(CORRECT_CODE), ".OTTER_LOG": "", "__zip_filename__": "a"}
    form = build_upload_form("hw_2027.zip", build_zip(files))
    assert "12 of 12 points" in course.sign_in_learner().submit_code(**form).text
    assert list(course.gradebook.read_files(1)) == ["hw.ipynb"]
    form = build_upload_form("hw.zip", build_zip({"residual_summary.py": "#" * 11_000_000}))
    assert course.sign_in_learner().submit_code(**form).status_code == 413


@pytest.mark.parametrize(
    ("filename", "content", "expected_message"),
    [
        ("hw.zip", b"PK", "is damaged"),
        ("hw.zip", build_zip({"essay.pdf": "%PDF"}), "must contain 1 to 10"),
        ("essay.pdf", b"%PDF", "not a .py file"),
        ("residual_summary.py", b"", "is empty"),
        ("residual_summary.py", b"%PDF-1.7", "a PDF document"),
        ("residual_summary.ipynb", b'{"cells": [{"cell_type": "co', "Nothing was submitted"),
        ("residuals.py", b"def residuals(o, p): return o - p", "right file"),
    ],
)
def test_invalid_upload_is_rejected_without_using_attempt(
    course, filename, content, expected_message
):
    response = course.sign_in_learner().submit_code(
        CORRECT_CODE, **build_upload_form(filename, content)
    )
    assert (response.status_code, expected_message in response.text) == (400, True)
    assert course.gradebook.get_attempts() == []


def test_drafts_and_runs_are_private(course, monkeypatch):
    monkeypatch.setattr(background_runs, "RESPONSE_TIMEOUT_SECONDS", 0)
    ada, ben, release_event = (
        course.sign_in_learner("ada"),
        course.sign_in_learner("ben"),
        threading.Event(),
    )
    course.site.jobs.queue.add_job("ada", lambda: release_event.wait(10))
    pending_response = ada.post_fragment(f"{CHALLENGE_URL}/run", code=CORRECT_CODE + "# private")
    assert (
        ada.post_fragment(f"{CHALLENGE_URL}/run", code=CORRECT_CODE + "# private").status_code
        == 429
    )
    release_event.set()
    assert ada.poll_until_done(pending_response).status_code == 200
    assert ben.get(re.search(r'data-poll="(.+?)"', pending_response.text)[1]).status_code == 404
    assert "# private" in course.sign_in_learner("ada").get_text(f"{CHALLENGE_URL}/code")
    assert "# private" not in ben.get_text(f"{CHALLENGE_URL}/code")


def test_full_queue_rejects_runs_but_stores_submissions(course, monkeypatch):
    monkeypatch.setattr(background_runs, "RESPONSE_TIMEOUT_SECONDS", 0)
    ada, release_event = course.sign_in_learner(), threading.Event()
    for index in range(background_runs.MAX_QUEUED_USERS + course.site.grader.jobs):
        course.site.jobs.queue.add_job(index, lambda: release_event.wait(10))
    run_response, submit_response = (
        ada.post_fragment(f"{CHALLENGE_URL}/run", code=CORRECT_CODE),
        ada.post_fragment(f"{CHALLENGE_URL}/submit", code=CORRECT_CODE),
    )
    assert (run_response.status_code, "Submitting still works" in run_response.text) == (503, True)
    assert (submit_response.status_code, len(course.gradebook.get_pending_attempts())) == (202, 1)
    release_event.set()
    assert "12 of 12 points" in ada.poll_until_done(submit_response).text


def test_sandbox_error_leaves_attempt_ungraded_and_is_retried(course, monkeypatch):
    def raise_sandbox_error(*_):
        raise SandboxError("the engine is unavailable")

    monkeypatch.setattr(grading_jobs, "RETRY_SECONDS", (0.05,) * 200)
    ada = course.sign_in_learner()
    with monkeypatch.context() as patch:
        patch.setattr(course.site.grader, "grade_submission", raise_sandbox_error)
        assert "Not graded yet" in ada.submit_code(CORRECT_CODE).text
    for _ in range(200):
        if course.gradebook.get_pending_attempts():
            time.sleep(0.05)
    assert "12 of 12 points" in ada.get_text(f"{CHALLENGE_URL}/attempts/1")


def test_html_in_code_output_and_names_is_escaped(course):
    code = "# </textarea><b>\ndef residual_summary(o, p):\n    print('<b>')\n    return '<b>'"
    cy, staff = course.sign_in_learner("cy"), course.sign_in_staff()
    pages = [
        cy.submit_code(code).text,
        cy.get(f"{CHALLENGE_URL}/code").text,
        cy.get(f"{CHALLENGE_URL}/attempts/1").text,
    ]
    staff.post("/staff/comment", id="cy", text="<b>")
    paths = ("/staff", "/staff/people", "/staff/learner?id=cy", "/staff/attempts/1")
    for page in pages + [staff.get(path).text for path in paths]:
        assert "&lt;b&gt;" in page
        assert "<b>" not in page


def test_infinite_loops_of_one_learner_do_not_block_others(
    create_course, make_challenge, monkeypatch
):
    spec = "{format: 1, file: f.py, function: f, limits: {time: 0.2s}, cases: [%s]}"
    course = create_course(make_challenge(spec % "{name: one, args: [], expect: 1}"))
    ada, ben = course.sign_in_learner("ada"), course.sign_in_learner("ben")
    with monkeypatch.context() as patch:
        patch.setattr(background_runs, "RESPONSE_TIMEOUT_SECONDS", 0)
        for index in range(15):
            ada.post_fragment("/c/example/submit", code=f"def f():\n    while True: x = {index}")
    monkeypatch.setattr(background_runs, "MAX_QUEUED_USERS", 5)
    assert "1 of 1 points" in ben.submit_code("def f(): return 1", "example").text
    assert (
        ben.poll_until_done(
            ben.post_fragment("/c/example/run", code="def f(): return 1")
        ).status_code
        == 200
    )
    assert {attempt.learner for attempt in course.gradebook.get_pending_attempts()} == {"ada"}


def test_upload_quota_applies_only_to_large_submissions(course, monkeypatch):
    monkeypatch.setitem(RATE_LIMITS, "kilobytes of large files", parse("50/day"))
    ada, large_code = course.sign_in_learner(), CORRECT_CODE + "#" * 30_000
    assert [
        ada.submit_code(code).status_code for code in (large_code, large_code, CORRECT_CODE)
    ] == [200, 429, 200]
