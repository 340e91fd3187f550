"""numpy linked to MKL, which loads its libraries with dlopen.

These tests skip unless JUDGE_TEST_MKL_PYTHON names such an interpreter:

    micromamba create -p ./mkl -c conda-forge python numpy pip "libblas=*=*mkl"
    ./mkl/bin/python -m pip install .
    JUDGE_TEST_MKL_PYTHON=$PWD/mkl/bin/python pytest tests/execution/test_mkl.py
"""

import os
import subprocess

import pytest

from judge import cache
from tests.engine import remove_interpreter_image

PYTHON = os.environ.get("JUDGE_TEST_MKL_PYTHON", "")
pytestmark = pytest.mark.skipif(not PYTHON, reason="JUDGE_TEST_MKL_PYTHON is not set")

SPEC = """
format: 1
file: algebra.py
function: compute
cases:
  - {name: small, args: [4], expect: [36, 2, 12, 3]}
  - {name: large, args: [300], expect: [2700, 2, 900, 3]}
"""
SOURCE = """
import numpy as np

def compute(size):
    matrix = 3 * np.eye(size)
    return [
        np.trace(matrix @ matrix),
        np.linalg.lstsq(matrix, np.full(size, 6.0))[0].mean(),
        np.fft.fft(np.diag(matrix))[0].real,
        np.linalg.svd(matrix)[1].mean(),
    ]
"""


def test_interpreter_uses_mkl():
    script = "import numpy; numpy.eye(9) @ numpy.eye(9); print(open('/proc/self/maps').read())"
    assert "libmkl_core" in subprocess.check_output([PYTHON, "-c", script], text=True)


@pytest.mark.parametrize(
    "sandbox",
    [
        *(pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("native", "docker")),
        "none",
    ],
)
def test_linear_algebra(sandbox, make_challenge, tmp_path, request):
    environment = os.environ | {"PYTHONPATH": str(cache.ROOT)}
    if sandbox == "docker":
        request.addfinalizer(lambda: remove_interpreter_image(PYTHON, environment))
    challenge = make_challenge(SPEC, reference=SOURCE)
    (submission := tmp_path / "algebra.py").write_text(SOURCE)
    arguments = ["check", submission, "-c", challenge.directory, "--sandbox", sandbox]
    process = subprocess.run(
        [PYTHON, "-P", "-m", "judge", *arguments], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
