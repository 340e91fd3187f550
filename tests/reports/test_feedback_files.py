import ast
import io
import json
import zipfile

import pytest

from judge.course.model import Submitter
from judge.reports.feedback_zip import write_feedback_zip
from judge.reports.learner_page import write_pages
from tests.reports.sample_class import (
    SIGN_ERROR_SOURCE,
    add_graded_attempt,
    build_class_grades,
    build_sign_error_result,
)


def build_feedback_zip(gradebook, tmp_path, roster=None):
    notes = write_feedback_zip(
        build_class_grades(gradebook, tmp_path, roster), tmp_path / "feedback.zip", roster
    )
    with zipfile.ZipFile(tmp_path / "feedback.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}, notes


def test_page_omits_hidden_details_staff_reasons_and_other_learners(gradebook, tmp_path):
    add_graded_attempt(gradebook, "ada", build_sign_error_result, SIGN_ERROR_SOURCE)
    add_graded_attempt(gradebook, "mei")
    gradebook.add_override("ada", "double", 3, "a private matter")
    gradebook.add_comment("ada", "", "Come and <see> me", "another private matter")
    write_pages(build_class_grades(gradebook, tmp_path), tmp_path / "pages")
    page = (tmp_path / "pages/ada.html").read_text("utf-8")
    for expected_text in (
        "The sign is flipped.",
        "Expected 2.",
        "return -2 * x",
        "Come and &lt;see&gt;",
    ):
        assert expected_text in page
    assert "<strong>3</strong> / 4" in page
    for redacted_text in ("7351", "14702", "private", "mei"):
        assert redacted_text not in page


def test_page_names_are_unique_and_inside_the_output_directory(gradebook, tmp_path):
    learners = ["../up", ".._up", "Ada", "ada", "con", "..", "x" * 300, "x" * 301]
    for learner in learners:
        add_graded_attempt(gradebook, learner)
    write_pages(build_class_grades(gradebook, tmp_path), tmp_path / "pages")
    names = {path.name.casefold() for path in (tmp_path / "pages").iterdir()}
    assert len(names) == len(learners)
    assert "con.html" not in names


@pytest.mark.parametrize(
    ("layout", "prefix", "name"),
    [
        ("moodle", "Ada O_5_assignsubmission_file/", "Ada O_5_assignsubmission_file/feedback.html"),
        ("moodle", "Ada O_5_assignsubmission_file_", "Ada O_5_assignsubmission_file_feedback.html"),
        ("brightspace", "5-8 - Ada - Mar 2 904 PM/", "5-8 - Ada - Mar 2 904 PM/feedback.html"),
        ("brightspace", "5-8 - Ada - Mar 2 904 PM - ", "5-8 - Ada - Mar 2 904 PM/feedback.html"),
        ("nbgrader", "ada/ps1/", "feedback/ada/ps1/double.html"),
        ("nbgrader", "ada+ps1+2026-03-02 21:04:55 UTC/", "feedback/ada/ps1/double.html"),
        ("blackboard", "HW_5_attempt_2026-03-02-21-04-55_", "5.html"),
    ],
)
def test_zip_entry_names_match_the_lms_format(gradebook, tmp_path, layout, prefix, name):
    add_graded_attempt(gradebook, Submitter("5", layout), build_sign_error_result, prefix=prefix)
    files, _ = build_feedback_zip(gradebook, tmp_path)
    assert list(files) == [name]
    assert b"The sign is flipped." in files[name]


def test_canvas_feedback_has_the_submitted_file_type(gradebook, tmp_path):
    def build_result_with_output(learner):
        return build_sign_error_result(learner, "one\rimport os\n\x0ctwo")

    for index, file_name in enumerate(["double.py", "double.ipynb", "double.zip", "double.pdf"]):
        add_graded_attempt(
            gradebook,
            Submitter(str(index), "canvas"),
            build_result_with_output,
            prefix=f"name_{index}_99_",
            file_name=file_name,
        )
    files, notes = build_feedback_zip(gradebook, tmp_path)
    script, notebook, archive = files.values()
    assert list(files) == ["name_0_99_double.py", "name_1_99_double.ipynb", "name_2_99_double.zip"]
    assert ast.parse(script).body == []
    for text in (
        script.decode(),
        "".join(json.loads(notebook)["cells"][0]["source"]),
        zipfile.ZipFile(io.BytesIO(archive)).read("feedback.html").decode(),
    ):
        assert "The sign is flipped." in text
        assert "7351" not in text
    assert "nothing for 3" in notes[1]


def test_group_feedback_omits_individual_adjustments(gradebook, tmp_path, make_roster):
    add_graded_attempt(
        gradebook, Submitter("1", "canvas", "team3"), build_sign_error_result, prefix="team3_1_99_"
    )
    gradebook.add_comment("1", "", "For Ada alone")
    gradebook.add_override("1", "double", 3.25, "illness")
    files, _ = build_feedback_zip(
        gradebook, tmp_path, make_roster("id,name,group\n1,Ada O,Team 3\n2,Mei L,Team 3\n")
    )
    [text] = files.values()
    assert b"The sign is flipped." in text
    assert b"Ada" not in text
    assert b"3.25" not in text


def test_unmatched_moodle_submission_has_no_feedback(gradebook, tmp_path, make_roster):
    add_graded_attempt(
        gradebook, Submitter("412", "moodle", "Team 3"), prefix="Team 3_412_assignsubmission_file/"
    )
    add_graded_attempt(
        gradebook, Submitter("7", "moodle", "Ada O"), prefix="Ada O_7_assignsubmission_file/"
    )
    files, notes = build_feedback_zip(
        gradebook, tmp_path, make_roster("Name,Email\nAda O,ada@example.edu\n")
    )
    assert list(files) == ["Ada O_7_assignsubmission_file/feedback.html"]
    assert "nothing for 412" in notes[1]
