"""`judge grade` on invented LMS downloads: layouts, name encodings, size limits, text entries."""

import csv
import json
import os
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from tests.course.classes import HALF, RIGHT, SPEC, write_folder, write_zip

CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,Homework 1 (77120)
    Points Possible,,,,,20.00
"Okafor, Ada",11,S1,aokafor,CS,
"Li, Ben",12,S2,bli,CS,
"Roy, Cy",13,S3,croy,CS,7.00
"""
IMPORTING_SOURCE = "from metrics import add\ndef double(x):\n    return add(x, x)\n"
HELPER_SOURCE = "def add(a, b):\n    return a + b\n"
WORKSHEET = (
    "Identifier,Full name,Group,Grade,Maximum Grade\nParticipant 7,Ada O,Team 3,,10\n"
    "Participant 8,Mei L,Team 3,,10\nParticipant 412,Ola B,Team 4,,10\n"
)


@pytest.fixture
def grade_download(tmp_path, monkeypatch, grader):
    """Grade a zip of `files`, or an existing source, and return the CLI's result."""
    monkeypatch.chdir(write_folder(tmp_path, {"challenges/double/challenge.yaml": SPEC}))

    def run_grade(files, *options, roster="", exit_code=0):
        source = write_zip(Path("download.zip"), files) if isinstance(files, dict) else files
        if roster:
            Path("roster.csv").write_text(roster, encoding="utf-8")
            options = (*options, "--roster", "roster.csv")
        run_options = ("--sandbox", grader.backend_name, "--jobs", "1", "--no-repair")
        result = CliRunner().invoke(main, ["grade", str(source), *options, *run_options])
        assert result.exit_code == exit_code, result.output
        return result

    return run_grade


def read_totals():
    with open("grades/grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row["learner"]: row["total"] for row in csv.DictReader(file)}


def list_feedback_entries():
    with zipfile.ZipFile("grades/feedback.zip") as archive:
        return archive.namelist()


def write_legacy_zip(files, encoding, unicode_field=False):
    """Write a zip whose names are in `encoding`, with the UTF-8 flag clear."""
    members, replacements = {}, {}
    for index, (name, content) in enumerate(files.items()):
        raw_name = name.encode(encoding)
        member = zipfile.ZipInfo(str(index).ljust(len(raw_name), "Q"))
        if unicode_field:
            field = struct.pack("<BI", 1, zlib.crc32(raw_name)) + name.encode()
            member.extra = struct.pack("<HH", 0x7075, len(field)) + field
        members[member], replacements[member.filename.encode()] = content, raw_name
    path = write_zip(Path("legacy.zip"), members)
    for placeholder, raw_name in replacements.items():
        path.write_bytes(path.read_bytes().replace(placeholder, raw_name))
    return path


def build_notebook(output_bytes):
    output = {"output_type": "stream", "name": "stdout", "text": "x" * output_bytes}
    cells = [{"cell_type": "code", "source": RIGHT, "outputs": [output]}]
    return json.dumps({"cells": cells, "nbformat": 4})


@pytest.mark.parametrize(
    ("directories", "roster"),
    [
        (["Team 3_412"], WORKSHEET),
        (["Team 3_412"], "Name,Group\nAda O,Team 3\nMei L,Team 3\n"),
        (["Team 3-Ada O_7", "Team 3-Mei L_8"], WORKSHEET),
    ],
    ids=["worksheet", "plain roster", "directory per member"],
)
def test_moodle_feedback_repeats_the_id_in_the_download(grade_download, directories, roster):
    prefixes = [f"{directory}_assignsubmission_file/" for directory in directories]
    grade_download(
        {f"{prefix}double.py": RIGHT for prefix in prefixes}, "--feedback-zip", roster=roster
    )
    assert list_feedback_entries() == [f"{prefix}feedback.html" for prefix in prefixes]


def test_moodle_default_group_has_no_feedback_entry(grade_download):
    result = grade_download(
        {"Default group_assignsubmission_file/double.py": RIGHT}, "--feedback-zip"
    )
    assert list_feedback_entries() == []
    assert "nothing for Default group" in result.stderr


def test_canvas_late_marker_is_case_insensitive(grade_download):
    Path("policy.yaml").write_text("{deadline: 2026-03-02, timezone: UTC, penalty: {once: 25%}}")
    prefixes = ("okaforada_late_11", "liben_12", "roycy_Late_13", "late_anon_k3X", "late_14")
    grade_download(
        {f"{prefix}_9001_double.py": RIGHT for prefix in prefixes}, "--policy", "policy.yaml"
    )
    assert read_totals() == {"11": "7.5", "12": "10", "13": "7.5", "k3X": "7.5", "14": "10"}


def test_canvas_quiz_files_join_the_roster(grade_download):
    files = {
        "okafor_ada11_question_771_9001_double.py": IMPORTING_SOURCE,
        "okafor_ada11_question_772_9002_metrics.py": HELPER_SOURCE,
        "li_ben12_question_771_9003_double.py": HALF,
        "_13_question_771_9004_double.py": RIGHT,
        "tester_no214_question_771_9005_double.py": RIGHT,
    }
    result = grade_download(
        files, "--feedback-zip", roster=CANVAS_ROSTER + '"Tester, No2",14,S4,t,CS,\n'
    )
    assert read_totals() == {"11": "10", "12": "5", "13": "10", "214": "10"}
    assert "Missing" not in result.stdout
    assert "11.html" in list_feedback_entries()


@pytest.mark.parametrize(
    "name", ["okafor_ada11_question_771_9001_double.py", "ada_11_9001_hw1_question_2_3_x.py"]
)
def test_single_canvas_file_has_the_user_id(grade_download, name):
    grade_download({name: RIGHT})
    assert read_totals() == {"11": "10"}


@pytest.mark.parametrize("options", [(), ("-c", "double")])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"ada/double.py": IMPORTING_SOURCE, "ada/metrics.py": HELPER_SOURCE}, ["ada"]),
        ({"ada/main.py": IMPORTING_SOURCE, "ada/metrics.py": HELPER_SOURCE}, ["ada"]),
        ({"ada/double.py": RIGHT, "ada/draft.py": HALF, "ada/data/a.csv": "1"}, ["ada"]),
        ({"download/double.py": RIGHT}, ["download"]),
        ({"hw/ada.py": RIGHT, "hw/mei.py": "pass"}, ["ada", "mei"]),
        ({"hw/ada.py": RIGHT, "hw/mei.py": "import ada\n" + RIGHT}, ["ada", "mei"]),
        ({"hw/ada.py": RIGHT, "hw/mei.py": HALF, "hw/double.py": ""}, ["ada", "double", "mei"]),
    ],
)
def test_single_directory_in_a_zip_is_a_learner_or_a_class(
    grade_download, files, expected, options
):
    grade_download(files, *options)
    assert list(read_totals()) == expected
    assert read_totals()[expected[0]] == "10"


EARLIER_ATTEMPT = {"31-88 - Ada Okafor - Mar 2, 2026 904 PM/double.py": RIGHT}
LATER_ATTEMPT = {"31-88 - Mei Lin - Mar 2, 2026 1004 PM/double.py": HALF}


@pytest.mark.parametrize(
    "downloads", [[LATER_ATTEMPT | EARLIER_ATTEMPT], [EARLIER_ATTEMPT, LATER_ATTEMPT]]
)
def test_brightspace_id_with_two_names_matches_either_name(grade_download, downloads):
    for files in downloads:
        result = grade_download(files, roster="Name,Email\nAda Okafor,ada@example.edu\n")
    assert "The id 31 has 2 names in Brightspace: Mei Lin, Ada Okafor" in result.stderr
    assert read_totals() == {"31": "5"}


def test_brightspace_id_with_two_roster_names_is_ambiguous(grade_download):
    result = grade_download(
        EARLIER_ATTEMPT | LATER_ATTEMPT, "--format", "json", roster="Name\nAda Okafor\nMei Lin\n"
    )
    assert "Mei Lin, Ada Okafor" in json.loads(result.stdout)["ambiguous"]["31"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["李伟", "王芳", "谢伟"]),  # the last is also valid UTF-8
        ("cp950", ["許功", "陳美"]),  # the first has backslashes as trail bytes
        ("cp932", ["能登", "佐藤"]),
        ("cp949", ["김민수", "이서연"]),
        ("cp866", ["Иван Петров", "Анна Орлова"]),
        ("cp850", ["Søren Berg", "João Dias"]),
    ],
)
def test_roster_identifies_the_name_encoding(grade_download, encoding, names):
    path = write_legacy_zip({f"{name}/double.py": RIGHT for name in names}, encoding)
    result = grade_download(path, roster="\n".join(["Name", *names]))
    assert read_totals() == dict.fromkeys(names, "10")
    assert "encoding" not in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
def test_roster_identifies_the_name_encoding_of_a_directory(grade_download):
    files = {os.fsdecode("李伟/double.py".encode("gbk")): RIGHT}
    directory = write_folder(Path("class"), files)
    assert "file name encoding" in grade_download(directory, "--out", "other").stderr
    grade_download(directory, roster="Name\n李伟\n")
    assert read_totals() == {"李伟": "10"}


def test_unidentified_name_encoding_is_reported(grade_download):
    path = write_legacy_zip({"李伟/double.py": RIGHT}, "gbk")
    assert "file name encoding" in grade_download(path, roster="Name\nWei Li\n").stderr


def test_unicode_path_field_needs_no_roster(grade_download):
    grade_download(write_legacy_zip({"李伟/double.py": RIGHT}, "gbk", unicode_field=True))
    assert read_totals() == {"李伟": "10"}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("submitted/CAMPUS\\{}/ps1/double.py", ["CAMPUS\\ada", "CAMPUS\\mei"]),
        ("submitted\\{}\\ps1\\double.py", ["ada", "mei"]),
    ],
)
def test_backslash_is_a_separator_only_without_slashes(grade_download, template, expected):
    grade_download({template.format(name): RIGHT for name in ("ada", "mei")}, "--pages")
    assert read_totals() == dict.fromkeys(expected, "10")


def test_oversize_files_are_reduced_or_reported(grade_download):
    directory = write_folder(Path("class"), {"ada/double.ipynb": build_notebook(51_000_000)})
    for name in ("ben/double.py", "cy/double.ipynb", "dee/data.csv"):
        write_folder(directory, {name: ""})
        os.truncate(directory / name, 201_000_000)
    write_folder(directory, {"dee/double.py": HALF})
    members = {"double.py": RIGHT, "data.bin": bytes(51_000_000)}
    write_zip(directory / "eve.zip", members, zipfile.ZIP_STORED)
    result = grade_download(directory)
    assert read_totals() == {"ada": "10", "ben": "0", "cy": "0", "dee": "5", "eve": "10"}
    assert "double.py is larger than 50 MB" in result.stdout
    assert Path("grades/gradebook.sqlite").stat().st_size < 1_000_000


def test_oversize_member_counts_toward_the_zip_bomb_limit(grade_download):
    path = write_zip(Path("class.zip"), {"ada/double.py": RIGHT, "ben/data.bin": "0"})
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 600_000_000)
    path.write_bytes(content)
    assert "'ben/data.bin' (600 MB)" in grade_download(path, exit_code=2).stderr


CORRECT_ENTRIES = [
    "<p>def double(x):</p>\n<p>&nbsp; &nbsp; return 2 * x</p>",
    "<p>def double(x):<br>    return 2 * x</p>",
    "def double(x):<br />\r\n    return 2 * x<br />\r\n",
    '<pre class="language-python"><code>def double(x):\n\n\treturn 2 * x</code></pre>',
    "<div><div><span>def</span> <b>double</b>(x):</div><div><span>\xa0 \xa0 </span>"
    "<span>return 2 * x if -9 &lt; x &amp; 7 &#60; 9 else 0</span></div></div>",
    '<p>def double(x):</p><p style="padding-left: 40px;">if x:</p>'
    '<p style="padding-left: 80px;">return 2 * x</p><p style="padding-left: 40px;">return 0</p>',
    "<p>def double(x):<br>&nbsp; &ldquo;&rdquo;&rdquo;It&rsquo;s twice x.<br>"
    "&nbsp; &ldquo;&rdquo;&rdquo;<br>&nbsp; return x * len(&lsquo;ab&rsquo;) &ndash; 0</p>",
    '<pre>def double(x):\n    return x * (ord("&rsquo;") - 0x2017)</pre>',
    "<p>Here&rsquo;s my answer (I hope it's right):</p><p>import math</p>"
    "<pre>def double(x):\n    return math.floor(2 * x)</pre><p>for once, it was easy!</p>",
    "<p>```python</p><p>def double(x):</p><p>&nbsp;\u200b return 2 * x</p><p>```</p>",
    "<p>UNIT: str = &ldquo;ab&rdquo;</p><p>def double(x): return x * len(UNIT)</p>",
    "<p>double = lambda x: 2 * x</p>",
]
PROSE_ENTRY = "<p>Sorry, double gave me trouble &amp; I ran out of time.</p>"


def build_canvas_files(id, body, uploads):
    page = (
        "<!DOCTYPE html>\n<html>\n<head>\n  <title>HW: Ada</title>\n</head>\n<body>\n<h1>HW: Ada"
        f'</h1>\n<div style="margin: 20px auto; padding: 20px;">\n  {body}\n</div>\n</body></html>'
    )
    return {f"ada_{id}_text.html": page} | {
        f"ada_{id}_900_{name}": content for name, content in uploads.items()
    }


def build_moodle_files(id, body, uploads):
    prefix = f"Ada O{id}_{id}_assignsubmission"
    page = f"<!DOCTYPE html><html><body>{body}</body></html>"
    files = {f"{prefix}_file/{name}": content for name, content in uploads.items()}
    return {f"{prefix}_onlinetext/onlinetext.html": page, **files}


def build_blackboard_files(id, body, uploads):
    prefix = f"HW_{id}_attempt_2026-03-02-21-04-55"
    receipt = (
        f"Name: Ada ({id})\nAssignment: HW\n\nSubmission Field:\n{body}\n\n"
        "Comments:\ndef double(x): is what I wrote\n\nFiles:\nNo files were attached.\n"
    )
    return {f"{prefix}.txt": receipt} | {
        f"{prefix}_{name}": content for name, content in uploads.items()
    }


def build_brightspace_files(id, body, uploads):
    prefix = f"{id}-88 - Ada - Mar 2, 2026 904 PM"
    return {f"{prefix}/{name}": content for name, content in {"text.html": body, **uploads}.items()}


@pytest.mark.parametrize(
    "build_files",
    [build_canvas_files, build_moodle_files, build_blackboard_files, build_brightspace_files],
)
def test_text_entries_are_graded(grade_download, build_files):
    cases = [
        *((body, {}, "10") for body in CORRECT_ENTRIES),
        (f'{CORRECT_ENTRIES[0]}<img src="data:image/png;base64,{"A" * 1_100_000}">', {}, "10"),
        (PROSE_ENTRY, {}, ""),
        ("<p>I could not finish.</p><p>Section = B</p>", {}, ""),
        (PROSE_ENTRY, {"double.py": RIGHT}, "10"),
        (CORRECT_ENTRIES[0], {"mine.py": HALF}, "5"),
        (CORRECT_ENTRIES[0], {"report.pdf": "%PDF-1.7"}, "10"),
        ("<p>def double(x):</p><p>return 2 * x</p>", {}, "0"),
    ]
    files, expected = {}, {}
    for id, (body, uploads, total) in enumerate(cases, 100):
        files |= build_files(id, body, uploads)
        expected[str(id)] = total
    result = grade_download(files, "--format", "json", "--feedback-zip")
    assert read_totals() == expected
    assert json.loads(result.stdout)["results"][0]["file"] == "text_entry.py"


def test_blackboard_plain_text_with_translated_labels(grade_download):
    code = "def double(x):\n    p, b = 1, 2\n    return b * x if p<b and b>p else 0"
    receipt = (
        f"Nombre: Ada (ada)\n\nCampo de envío:\n{code}\n\n"
        f"Comentarios:\n{HALF}\nArchivos:\nNinguno\n"
    )
    grade_download({"HW_ada_attempt_2026-03-02-21-04-55.txt": receipt})
    assert read_totals() == {"ada": "10"}
