"""A notebook from the site runs without the judge, and its questions reach the grading page."""

import io
import json
import subprocess
import sys

import pytest

from judge.kernel.check import check_question
from judge.services.course_edits import adopt_course
from judge.spec.catalog import find_challenge
from judge.storage.database import Database
from judge.submission.program import Submission
from judge.web.site import Site
from tests.web.case_type_site import READ_CODE, build_lab, write_course
from tests.web.conftest import CourseHarness


@pytest.fixture(scope="module")
def download(tmp_path_factory, grader):
    directory = tmp_path_factory.mktemp("notebook-download")
    course_path = write_course(directory)
    starter = build_lab("import judge  # checks\ntotal = ...", 'scaled = ...\njudge.check("q2")')
    (directory / "lab/starter.ipynb").write_text(starter)
    spec_path = directory / "lab/challenge.yaml"
    spec_path.write_text(spec_path.read_text().replace("parameters:", "# parameters:"))
    (directory / "lab/lesson.md").unlink()
    with Database(directory / "grades") as database:
        adopt_course(database, course_path)
        harness = CourseHarness(Site(database, grader, "http://127.0.0.1:8000"))
        notebook = harness.sign_in_learner().get("/a/hw1/c/lab/files/lab.ipynb").text
        harness.site.jobs.close()
    return find_challenge(directory / "lab"), notebook


def test_notebook_runs_without_the_judge_package(download):
    cells = json.loads(download[1])["cells"]
    source = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
    output = subprocess.check_output([sys.executable, "-I", "-S", "-c", source], text=True)
    assert "press 'Run visible cases'" in output


def test_completed_notebook_is_graded_instead_of_the_unmodified_download(download, grader):
    challenge, notebook = download
    completed = notebook.replace("total = ...", json.dumps(READ_CODE)[1:-1])
    completed = completed.replace("scaled = ...", "scaled = total * factor")
    files = {"lab.ipynb": notebook.encode(), "lab (1).ipynb": completed.encode()}
    result = grader.grade_submission(challenge, Submission("ada", files))
    assert (result.status, result.score) == ("passed", 3)


def test_grading_page_shows_the_question_from_the_starter(tmp_path, grader):
    course_path = write_course(tmp_path)
    prompt = "Why is the total **positive**?\\n<!-- answer: q3 -->"
    starter = build_lab("total = ...", "scaled = ...", "Placeholder")
    for name, notebook in (("starter", starter), ("reference", build_lab())):
        notebook_path = tmp_path / f"lab/{name}.ipynb"
        notebook_path.write_text(notebook.replace("<!-- answer: q3 -->", prompt))
    with Database(tmp_path / "grades") as database:
        adopt_course(database, course_path)
        harness = CourseHarness(Site(database, grader, "http://127.0.0.1:8000"))
        learner = harness.sign_in_learner()
        upload = (io.BytesIO(build_lab(answer="A sum of counts.").encode()), "lab.ipynb")
        learner.poll_until_done(learner.post_fragment("/a/hw1/c/lab/submit", files=upload))
        page = harness.sign_in_staff().get_text("/a/hw1/staff/grading/lab/answers/1?question=q3")
        harness.site.jobs.close()
    assert "Why is the total <strong>positive</strong>?" in page
    assert "A sum of counts." in page
    assert "Placeholder" not in page


def test_check_without_a_handout_refers_to_the_site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "press 'Run visible cases'" in check_question(None, "q1", None).message
