"""End-to-end test of the output files of `judge grade`, with a real sandbox."""

import zipfile

from tests.reports.sample_class import CORRECT_SOURCE, SIGN_ERROR_SOURCE, SPEC


def test_canvas_download_produces_a_grade_sheet_and_feedback_zip(tmp_path, judge_cli, grader):
    (tmp_path / "double").mkdir()
    (tmp_path / "double/challenge.yaml").write_bytes(SPEC)
    entries = {
        "okaforada_40211_991_double.py": CORRECT_SOURCE,
        "linmei_40212_992_double-1.py": SIGN_ERROR_SOURCE,
    }
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        for name, source in entries.items():
            archive.writestr(name, source)
    (tmp_path / "export.csv").write_text(
        "Student,ID,Section,Homework 1 (77120)\n    Points Possible,,,10.00\n"
        '"Okafor, Ada",40211,A,\n"Lin, Mei",40212,A,\n"Berg, Ola",40213,A,7.00\n'
    )
    options = [
        "-c",
        "double",
        "--roster",
        "export.csv",
        "--feedback-zip",
        "--sandbox",
        grader.backend_name,
    ]
    process = judge_cli("grade", "download.zip", *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr

    output_directory = tmp_path / "grades"
    assert (output_directory / "canvas-upload.csv").read_text().splitlines() == [
        "Student,ID,Section,Homework 1 (77120)",
        '"Okafor, Ada",40211,A,10',
        '"Lin, Mei",40212,A,2.5',
    ]
    with zipfile.ZipFile(output_directory / "feedback.zip") as archive:
        ada_feedback, mei_feedback = (archive.read(name).decode() for name in archive.namelist())
        assert [name.split("_")[1:3] for name in archive.namelist()] == [
            ["40211", "991"],
            ["40212", "992"],
        ]
    assert "Your grade: 4 / 4" in ada_feedback
    assert "Your grade: 1 / 4" in mei_feedback
    assert "7351" not in mei_feedback
    assert "7351" in (output_directory / "report.html").read_text("utf-8")
