import os
import sys
import tracemalloc
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from judge.course.model import Submitter
from judge.errors import InputError
from judge.lms import sources
from judge.lms.download import Download
from judge.lms.sources import open_source
from judge.services.downloads import store_attempts
from judge.storage.gradebook import Gradebook
from tests.course.classes import write_folder, write_zip


class ParsedDownload:
    def __init__(self, path):
        with open_source(path) as source:
            download = Download(source)
            self.attempts, self.unassigned_files = download.attempts, download.unassigned_files
            self.submissions = [download.read_attempt(attempt) for attempt in self.attempts]
        self.submitters = {attempt.submitter.id: attempt.submitter for attempt in self.attempts}
        self.files = {
            submission.learner: sorted(submission.files) for submission, _ in self.submissions
        }
        self.notes = {
            submission.learner: " ".join(submission.notes) for submission, _ in self.submissions
        }
        self.times = {attempt.submitter.id: attempt.submitted for attempt in self.attempts}


@pytest.fixture(params=["zip", "directory", "zipped again"])
def parse_download(request, tmp_path):
    def parse_download(*names, **contents):
        files = dict.fromkeys(names, "pass") | contents
        if request.param == "directory":
            return ParsedDownload(write_folder(tmp_path / "class", files))
        wrapper = "class/" if request.param == "zipped again" else ""
        files = {wrapper + name: text for name, text in files.items()}
        return ParsedDownload(write_zip(tmp_path / "class.zip", files | {"__MACOSX/._x": ""}))

    return parse_download


def test_plain_directory_layout_is_parsed(parse_download):
    download = parse_download(
        "ada/hw.py", "ada/lib/x.py", "ben.py", "j.r.ipynb", "README.md", "notes.pdf"
    )
    assert download.files == {"ada": ["hw.py", "lib/x.py"], "ben": ["ben.py"], "j.r": ["j.r.ipynb"]}
    assert [path.removeprefix("class/") for path in download.unassigned_files] == ["notes.pdf"]


def test_single_learner_directory_is_not_a_wrapper(tmp_path):
    directory = write_folder(tmp_path / "class", {"ada/hw.py": "", "ada/helper.py": ""})
    assert ParsedDownload(directory).files == {"ada": ["helper.py", "hw.py"]}


def test_dates_in_plain_names_do_not_merge_learners_as_canvas_ids(parse_download):
    assert len(parse_download("ada_2026_03_hw.py", "ben_2026_03_hw.py").submitters) == 2


def test_canvas_file_names_are_parsed(parse_download):
    download = parse_download(
        "okaforada_40211_9930412_hw1.py",
        "okaforada_40211_9930413_2_my helper (1).py",
        "núñezjosé_LATE_40212_9930877_hw1-2.ipynb",
        "LATE_anon_k3Xp9_9930901_hw1.py",
        "team_3_40214_9931002_hw1.py",
        "linmei_40213_text.html",
        "notes.py",
    )
    assert download.files == {
        "40211": ["2_my helper (1).py", "hw1.py"],
        "40212": ["hw1-2.ipynb"],
        "k3Xp9": ["hw1.py"],
        "40214": ["hw1.py"],
        "40213": ["text_entry.txt"],
    }
    assert {attempt.submitter.id for attempt in download.attempts if attempt.flagged_late} == {
        "40212",
        "k3Xp9",
    }
    assert download.submitters["40212"] == Submitter("40212", "canvas", "núñezjosé")
    assert download.submitters["40214"].name == "team_3"
    assert len(download.unassigned_files) == 1


def test_moodle_file_names_are_parsed(parse_download):
    download = parse_download(
        "Ada Okafor_58213_assignsubmission_file/src/hw1.py",
        "Ada Okafor_58213_assignsubmission_onlinetext/onlinetext.html",
        "Ben Li_58215_assignsubmission_file_/hw1.py",
        "José Núñez_58214_assignsubmission_file_my_hw1.py",
        "Default group_assignsubmission_file/hw1.py",
    )
    assert download.files == {
        "58213": ["onlinetext.html", "src/hw1.py"],
        "58215": ["hw1.py"],
        "58214": ["my_hw1.py"],
        "Default group": ["hw1.py"],
    }
    assert download.submitters["58214"].name == "José Núñez"


def test_anonymous_moodle_has_no_names(parse_download):
    download = parse_download(*(f"Teilnehmer_{id}_assignsubmission_file/hw1.py" for id in (7, 8)))
    assert download.submitters == {id: Submitter(id, "moodle") for id in ("7", "8")}


def test_blackboard_file_names_and_receipts_are_parsed(parse_download):
    first_prefix, second_prefix = (
        f"HW_1_a_okafor_attempt_2026-03-0{day}-21-04-55" for day in (2, 3)
    )
    receipt = (
        "Name: Ada Okafor (a_okafor)\r\nAssignment: HW_1\r\n\r\nFiles:\r\n"
        f"\tOriginal filename: my hw1.py\r\n\tFilename: {first_prefix}_my20hw1.py\r\n"
    )
    download = parse_download(
        f"{first_prefix}_my20hw1.py",
        f"{second_prefix}_hw1.py",
        "HW_1_b_li_attempt_2026-03-02-09-00-00_hw1.py",
        **{f"{first_prefix}.txt": receipt},
    )
    assert sorted(
        (attempt.submitter.id, attempt.submitted, *attempt.files) for attempt in download.attempts
    ) == [
        ("a_okafor", datetime(2026, 3, 2, 21, 4, 55), "my hw1.py"),
        ("a_okafor", datetime(2026, 3, 3, 21, 4, 55), "hw1.py"),
        ("b_li", datetime(2026, 3, 2, 9), "hw1.py"),
    ]
    assert download.submitters["a_okafor"].name == "Ada Okafor"
    assert not download.unassigned_files


def test_brightspace_names_and_times_are_parsed(parse_download):
    times_by_text = {"115 PM": (13, 15), "100 PM": (13, 0), "120 AM": (1, 20), "1205 AM": (0, 5)}
    download = parse_download(
        *(
            f"{index}-88120 - Ada O-K - Mar 2, 2026 {text}/hw1.py"
            for index, text in enumerate(times_by_text)
        ),
        "9-88120 - José - Núñez - Mar 12, 2026 1235 PM - hw - 1.py",
        "index.html",
    )
    expected = {
        str(index): datetime(2026, 3, 2, *time) for index, time in enumerate(times_by_text.values())
    }
    assert download.times == expected | {"9": datetime(2026, 3, 12, 12, 35)}
    assert (download.files["9"], download.submitters["9"].name) == (["hw - 1.py"], "José - Núñez")
    assert not download.unassigned_files


def test_brightspace_attempts_with_unparsable_dates_are_rejected(parse_download):
    with pytest.raises(InputError, match="which attempt by 'Ada'"):
        parse_download(*(f"1-2 - Ada - {day} févr. 2026 2104/hw1.py" for day in (2, 3)))


MANIFEST = """---
submission_111:
  :submitters:
  - :name: Ada Okafor
    :sid: 0012345
    :email: ada@example.edu
  - :name: Ben Li
    :sid:
    :email: ben@example.edu
  :results: {tests: [{":created_at": no}, []], empty: {}}
  :updated_at: &1 2026-03-02 13:04:55.297916000 -08:00
  :created_at: *1
  :history:
  - :created_at: 2020-01-01 00:00:00.000000000 Z
submission_112:
  :submitters:
  - {":name": Cy, ":sid": '7', ":email": cy@example.edu}
  :created_at: 2026-03-02 21:04:55.297916000 Z
"""


def test_gradescope_yaml_manifest_is_parsed(parse_download):
    download = parse_download(
        "submission_111/hw1.py",
        "submission_112/a.py",
        "submission_999/hw1.py",
        **{"submission_metadata.yml": MANIFEST},
    )
    assert download.files == {"0012345": ["hw1.py"], "ben@example.edu": ["hw1.py"], "7": ["a.py"]}
    assert set(download.times.values()) == {datetime(2026, 3, 2, 21, 4, 55, 297916, UTC)}
    assert [submitter.group for submitter in download.submitters.values()] == [
        "submission_111"
    ] * 2 + [""]
    assert len(download.unassigned_files) == 1


def test_gradescope_duplicate_sid_falls_back_to_email(parse_download):
    rows = "Name,Student ID,Email,Submission ID\nA,0,a@x.edu,1\nB,0,b@x.edu,2\nC,3,c@x.edu,\n"
    download = parse_download(
        "submission_1/a.py", "submission_2/b.py", **{"submission_metadata.csv": rows}
    )
    assert download.files == {"a@x.edu": ["a.py"], "b@x.edu": ["b.py"]}


@pytest.mark.parametrize("manifest", ["a: [", "a: " + "[" * 100_000, "a: 1"], ids=range(3))
def test_invalid_manifest_is_rejected(parse_download, manifest):
    with pytest.raises(InputError, match=r"submission_metadata\.yml"):
        parse_download("submission_1/a.py", **{"submission_metadata.yml": manifest})


def test_nbgrader_course_directory_is_parsed(parse_download):
    timestamps = {"ada": "2026-03-02 21:04:55.7 America/Los_Angeles", "ben": "", "cy": "soon"}
    download = parse_download(
        *(f"submitted/{learner}/ps1/p.ipynb" for learner in timestamps),
        "submitted/ada/ps1/feedback/p.html",
        "source/ps1/p.ipynb",
        **{
            f"submitted/{learner}/ps1/timestamp.txt": timestamp
            for learner, timestamp in timestamps.items()
        },
    )
    assert download.files == {learner: ["p.ipynb"] for learner in timestamps}
    expected_time = datetime(2026, 3, 2, 21, 4, 55, 700000, ZoneInfo("America/Los_Angeles"))
    assert download.times == {"ada": expected_time, "ben": None, "cy": None}
    assert "'soon' is not a time" in download.notes["cy"]


def test_nbgrader_inbox_times_are_parsed(parse_download):
    download = parse_download(
        *(f"{learner}+ps1+2026-03-02 21:04:55.000001 UTC+x/p.py" for learner in "ab")
    )
    assert download.times == dict.fromkeys("ab", datetime(2026, 3, 2, 21, 4, 55, 1, UTC))


def test_git_clones_have_login_aliases(parse_download):
    names = ("hw-1-ada-okafor/hw.py", "hw-1-ada-okafor/.git/HEAD", "hw-1-al-1/hw.py")
    download = parse_download(*(f"hw-1-submissions/{name}" for name in names))
    assert download.files == {"hw-1-ada-okafor": ["hw.py"], "hw-1-al-1": ["hw.py"]}
    assert {submitter.aliases for submitter in download.submitters.values()} == {
        ("ada-okafor",),
        ("al-1", "al"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and any bytes in a name")
def test_special_files_affect_only_their_submitter(tmp_path):
    (tmp_path / "secret.py").write_text("secret")
    names = ("ada/hw.py", "ben/other.py", os.fsdecode(b"jos\xe9/hw.py"), os.fsdecode(b"jos\xe8.py"))
    directory = write_folder(tmp_path / "class", dict.fromkeys(names, "pass"))
    (directory / "ben/hw.py").symlink_to(tmp_path / "secret.py")
    (directory / "cy").symlink_to(tmp_path)
    (directory / "dee").mkdir()
    os.mkfifo(directory / "dee/hw.py")
    download = ParsedDownload(directory)
    assert len(download.files) == 5
    assert (download.files["ben"], download.files["dee"]) == (["other.py"], [])
    assert "hw.py is a symbolic link" in download.notes["ben"]
    assert download.unassigned_files == ["cy is a symbolic link, which is never followed"]


def test_path_traversal_members_are_unassigned(tmp_path):
    names = ("ada/hw.py", "ben/hw.py", "../x/hw.py", "ben/../ada/hw.py", "/etc/hw.py")
    download = ParsedDownload(write_zip(tmp_path / "class.zip", dict.fromkeys(names, "pass")))
    assert download.files == {"ada": ["hw.py"], "ben": ["hw.py"]}
    assert ["points outside" in path for path in download.unassigned_files] == [True] * 3


def test_zip_bomb_is_rejected_before_extraction(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BOMB_BYTES", 1_000_000)
    path = write_zip(
        tmp_path / "class.zip", {f"{index}/hw.py": " " * 500_000 for index in range(5)}
    )
    with pytest.raises(InputError, match="zip bomb"):
        ParsedDownload(path)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.zip", b"PK\3\4 cut", "damaged"),
        ("a.py", b"", "judge check"),
        ("a/x.pdf", b"", "contains no"),
    ],
)
def test_invalid_source_is_rejected(tmp_path, name, data, message):
    write_folder(tmp_path, {name: data})
    with pytest.raises(InputError, match=message):
        ParsedDownload(tmp_path / name.partition("/")[0])


def test_storing_large_files_has_bounded_memory(tmp_path):
    files = {f"{index}/hw.ipynb": bytes([index]) * 5_000_000 for index in range(12)}
    path = write_zip(tmp_path / "class.zip", files, zipfile.ZIP_STORED)
    with open_source(path) as source, Gradebook(tmp_path / "out") as gradebook:
        tracemalloc.start()
        learners = store_attempts(gradebook, Download(source), {"": ("c",)})
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert gradebook.read_files(12) == {"hw.ipynb": files["11/hw.ipynb"]}
    assert len(learners) == 12
    assert peak_bytes < 25_000_000
