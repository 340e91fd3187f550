"""Assembled images, the Dockerfile and --image. Every image is created locally."""

import io
import json
import os
import sys
import tarfile

import msgspec
import pytest

from judge import cache
from judge.errors import InputError, SandboxError
from judge.execution import image
from judge.execution.engine import connect_engine
from judge.execution.packages import find_packages
from judge.execution.root_filesystem import add_file, build_root_filesystem
from judge.grading.grader import Grader
from tests.conftest import build_submission
from tests.engine import remove_image

pytestmark = pytest.mark.docker

SPEC = "{format: 1, file: f.py, function: f, packages: %s, cases: [{name: a, args: [], expect: 7}]}"
SITE_DIRECTORY = find_packages([]).directories[0]


def test_custom_image_provides_declared_package(base_image, make_challenge, judge_cli, tmp_path):
    challenge = make_challenge(SPEC % "[image_only]")
    (tmp_path / "f.py").write_text("from image_only import SEVEN\ndef f(): return SEVEN")
    process = judge_cli(
        "check",
        tmp_path / "f.py",
        "-c",
        challenge.directory,
        "--image",
        base_image,
        "--format",
        "json",
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert json.loads(process.stdout)["sandbox"] == "docker"


def test_doctor_checks_pass_in_custom_image(base_image, judge_cli):
    process = judge_cli("doctor", "--image", base_image)
    assert (process.returncode, process.stdout.count("  ok ")) == (0, 9), process.stdout


def test_custom_image_hides_undeclared_packages_and_references(base_image, make_challenge):
    challenge = make_challenge(SPEC % "[]")
    expected_errors = {
        "import image_only": "image_only",
        f"open('{SITE_DIRECTORY}/challenges/reference.py')": "Permission",
    }
    with Grader(image=base_image, jobs=1) as grader:
        for statement, expected_error in expected_errors.items():
            submission = build_submission(challenge, f"def f():\n {statement}\n return 7")
            assert expected_error in grader.grade_submission(challenge, submission).cases[0].message


@pytest.fixture
def create_minimal_image():
    """Yield a function that imports a single-file image and returns its name."""
    image_names = []

    def import_image(name, *changes):
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
            add_file(tar, "file", os.urandom(8))
        image_names.append(f"{name}:test-{os.urandom(6).hex()}")
        connect_engine().import_image_from_data(
            archive.getvalue(), image_names[-1], changes=list(changes)
        )
        return image_names[-1]

    yield import_image
    for name in image_names:
        remove_image(name)


def test_unusable_images_are_rejected_with_reason(create_minimal_image):
    api, packages = connect_engine(), find_packages([])
    with pytest.raises(InputError, match="Build or pull it first"):
        image.ensure_image(api, packages, "judge-test-absent")
    with pytest.raises(InputError, match="VOLUME"):
        image.ensure_image(api, packages, create_minimal_image("judge-test", "VOLUME /data"))
    with pytest.raises(SandboxError, match="could not build"):
        image.ensure_image(
            api, packages, image_without_python := create_minimal_image("judge-test")
        )
    assert not api.images(
        filters={
            "label": f"judge.sandbox.purpose={image.compute_purpose_label(image_without_python)}"
        }
    )


def test_new_image_replaces_only_managed_images_with_same_purpose(create_minimal_image, capsys):
    api, declared = connect_engine(), (f"test{os.urandom(6).hex()}",)
    label = f"LABEL judge.sandbox.purpose={image.compute_purpose_label(declared)}"
    outdated_image = create_minimal_image("judge-sandbox", label)
    derived_image = create_minimal_image("judge-test-derived", label)
    unrelated_image = create_minimal_image("judge-sandbox", label + "-other")
    packages = find_packages([])
    packages = msgspec.structs.replace(
        packages, declared=declared, versions={declared[0]: "1"}, paths=()
    )
    new_image = image.ensure_image(api, packages, None).name
    try:
        existence_flags = [
            image._has_image(api, name)
            for name in (new_image, outdated_image, derived_image, unrelated_image)
        ]
        assert existence_flags == [True, False, True, True]
        assert "Assembling the sandbox image" in capsys.readouterr().err
    finally:
        remove_image(new_image)


def test_root_filesystem_excludes_judge_and_challenges():
    python, packages = os.path.realpath(sys.executable), find_packages([])
    with (
        build_root_filesystem(python, packages, image.SUPERVISOR_DIRECTORY) as archive,
        tarfile.open(fileobj=archive) as tar,
    ):
        names = [f"/{name}" for name in tar.getnames()]
    assert f"{image.SUPERVISOR_DIRECTORY}/sandbox/supervisor/main.py" in names
    excluded_prefixes = (
        f"{cache.ROOT}/judge/",
        f"{cache.ROOT}/challenges/",
        f"{SITE_DIRECTORY}/msgspec/",
    )
    assert not [name for name in names if name.startswith(excluded_prefixes)]
