import pytest

from judge.spec.loader import build_challenge
from tests.submission.files import CORRECT_SOURCE, SPEC


@pytest.fixture(scope="session")
def build_mean_error_challenge(tmp_path_factory):
    def build_variant(extra_spec="", spec=SPEC, name="mean-error", reference=CORRECT_SOURCE):
        files = {"challenge.yaml": (spec + extra_spec).encode(), "reference.py": reference.encode()}
        return build_challenge(tmp_path_factory.getbasetemp() / name, files)

    return build_variant


@pytest.fixture(scope="session")
def challenge(build_mean_error_challenge):
    return build_mean_error_challenge()
