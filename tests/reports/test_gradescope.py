"""The autograder zip, and its run_autograder in a container with Gradescope's layout."""

import io
import json
import subprocess
import tarfile
import zipfile

import pytest
from packaging.requirements import Requirement

from judge.execution.engine import connect_engine
from judge.execution.root_filesystem import add_file
from judge.reports.gradescope.bundle import write_bundle
from tests.conftest import require_backend
from tests.engine import build_base_image

SECRET = "hidden-0123456789"
SPEC = f"""
format: 1
file: shout.py
function: shout
cases:
  - {{name: a word, args: [hello]}}
  - {{name: a secret, args: [{SECRET}], hidden: true, points: 2, hint: Mind the digits.}}
"""
CORRECT_SOURCE = "def shout(text):\n    import statistics\n    return text.upper()\n"
METADATA = {"id": 1, "users": [{"id": 5, "name": "Ada", "email": "ada@example.edu", "sid": "17"}]}


@pytest.fixture(scope="module")
def bundle(make_challenge, judge_cli, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("published")
    challenge = make_challenge(SPEC, reference=CORRECT_SOURCE)
    process = judge_cli(
        "publish", challenge.directory, "--gradescope", "--sandbox", "none", cwd=output_directory
    )
    assert process.returncode == 0, process.stderr
    [path] = output_directory.rglob("*.zip")
    with zipfile.ZipFile(path) as archive:
        yield archive


def read_requirements(bundle):
    return [Requirement(line) for line in bundle.read("requirements.txt").decode().split()]


@pytest.fixture(scope="module")
def run_autograder(bundle):
    """The image replaces the setup.sh step: it has only the packages in requirements.txt."""
    require_backend("docker")
    api = connect_engine()

    def run_container(submission, bundle_archive=bundle, file_overrides=None):
        files = {f"source/{name}": bundle_archive.read(name) for name in bundle_archive.namelist()}
        files |= {f"submission/{name}": text.encode() for name, text in submission.items()}
        files["run_autograder"] = bundle_archive.read("run_autograder")
        files["submission_metadata.json"] = json.dumps(METADATA).encode()
        with tarfile.open(fileobj=(tar_buffer := io.BytesIO()), mode="w") as tar:
            for name, data in (files | (file_overrides or {})).items():
                add_file(tar, f"autograder/{name}", data)
            for name in ("tmp", "run"):
                add_file(tar, f"{name}/.keep", b"")
        host_config = api.create_host_config(network_mode="none", mem_limit="768m")
        container = api.create_container(
            image,
            ["/autograder/run_autograder"],
            working_dir="/autograder",
            host_config=host_config,
        )
        try:
            api.put_archive(container, "/", tar_buffer.getvalue())
            api.start(container)
            exit_code = api.wait(container, timeout=120)["StatusCode"]
            chunks, _ = api.get_archive(container, "/autograder/results/results.json")
            with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as tar:
                results = json.load(tar.extractfile("results.json"))
            return exit_code, results, api.logs(container).decode()
        finally:
            api.remove_container(container, force=True)

    with build_base_image(requirement.name for requirement in read_requirements(bundle)) as image:
        yield run_container


def test_bundle_meets_the_gradescope_specification(bundle):
    for name in ("setup.sh", "run_autograder"):
        script = bundle.read(name)
        assert bundle.getinfo(name).external_attr >> 16 & 0o111 == 0o111
        assert script.startswith(b"#!")
        subprocess.run(["bash", "-n"], input=script, check=True)
    specifiers = {
        requirement.name: str(requirement.specifier) for requirement in read_requirements(bundle)
    }
    assert specifiers["numpy"].startswith("==")
    assert "pyseccomp" in specifiers
    assert not {"judge", "flask", "pandas"} & set(specifiers)
    assert [name for name in bundle.namelist() if "/reference." in name] == [
        "challenge/example/reference.py"
    ]


def test_correct_submission_gets_the_full_score(run_autograder):
    exit_code, results, log = run_autograder({"hw/shout.py": CORRECT_SOURCE})
    assert (exit_code, results["score"]) == (0, 3), log
    case_scores = [
        (entry["name"], entry["status"], entry["score"], entry["max_score"])
        for entry in results["tests"]
    ]
    assert case_scores == [("a word", "passed", 1, 1), ("a secret", "passed", 2, 2)]


def test_results_are_redacted_and_the_staff_log_is_not(run_autograder):
    source = "def shout(text):\n print('<b>', text)\n if '-' in text: raise ValueError(text)"
    _, results, log = run_autograder({"shout.py": source})
    assert results["score"] == 0
    assert SECRET not in json.dumps(results).lower()
    assert SECRET in log
    assert "<b> hello" in results["output"]
    assert "Mind the digits." in results["tests"][1]["output"]
    assert (results["output_format"], results["stdout_visibility"]) == ("text", "hidden")


FILE_ACCESS_SOURCE = """
import os
def shout(text):
    for path, mode in [
        ('/autograder/source/challenge/example/reference.py', 'r'),
        ('/autograder/source/challenge/example/challenge.yaml', 'r'),
        ('/autograder/submission_metadata.json', 'r'),
        ('/autograder/results/results.json', 'r'),
    ]:
        try:
            open(path, mode).close()
        except PermissionError:
            continue
        return 'opened'
    return text.upper() if os.getuid() else 'root'
"""


def test_submission_cannot_read_the_autograder_directory(run_autograder, bundle):
    assert run_autograder({"shout.py": FILE_ACCESS_SOURCE})[1]["score"] == 3
    script_without_chmod = bundle.read("run_autograder").replace(b"chmod 700", b"chmod 755")
    _, results, _ = run_autograder(
        {"shout.py": FILE_ACCESS_SOURCE}, file_overrides={"run_autograder": script_without_chmod}
    )
    assert "opened" in results["output"]


def test_unmatched_file_scores_zero_with_the_reason(run_autograder):
    exit_code, results, _ = run_autograder({"essay.txt": "words"})
    assert (exit_code, results["score"]) == (0, 0)
    assert "shout.py" in results["output"]


@pytest.mark.parametrize(
    "broken_path",
    [
        "lib/sandbox/supervisor/fork_server.py",
        "lib/judge/results.py",
        "challenge/example/reference.py",
    ],
)
def test_internal_error_writes_a_valid_ungraded_result(run_autograder, broken_path):
    file_overrides = {
        f"source/{broken_path}": f"{CORRECT_SOURCE}raise RuntimeError({SECRET!r})".encode()
    }
    exit_code, results, log = run_autograder(
        {"shout.py": CORRECT_SOURCE}, file_overrides=file_overrides
    )
    assert exit_code
    assert (results["score"], results["extra_data"]) == (0, {"status": "ungraded"})
    assert "not graded" in results["output"]
    assert "not your fault" in results["output"]
    assert SECRET in log


def test_per_learner_cases_differ_between_learners(run_autograder, make_challenge, tmp_path):
    challenge = make_challenge(
        """
        format: 1
        file: shout.py
        function: shout
        seed: "0123456789abcdef0123456789abcdef"
        per_learner: true
        cases: [{name: drawn, generate: {args: [{normal: [0, 1]}], size: 2}}]
        """,
        reference="def shout(values): return values",
    )
    write_bundle([challenge], tmp_path / "bundle.zip")
    other_learner_files = {
        "submission_metadata.json": b'{"users": [{"email": "ben@example.edu", "sid": null}]}'
    }
    with zipfile.ZipFile(tmp_path / "bundle.zip") as source:
        runs = [
            run_autograder({"shout.py": "def shout(v): pass"}, source, file_overrides)
            for file_overrides in ({}, other_learner_files)
        ]
    assert runs[0][1]["output"] != runs[1][1]["output"]
