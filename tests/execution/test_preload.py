"""Importing a declared package's modules counts against none of a submission's limits."""

import os
import sys
import textwrap

import pytest

from judge.errors import SandboxError
from judge.grading.grader import Grader
from judge.submission.program import Submission

SPEC = """
format: 1
file: double.py
function: double
packages: [%s]
limits: {time: 200ms, memory: 32MB}
cases: [{name: a, args: [2], expect: 4}, {name: b, args: [5], expect: 10, hidden: true}]
"""
# A statsmodels image is slow to assemble, so Docker preloads from numpy, in the default image.
STATSMODELS_BACKEND = pytest.param(("native", "statsmodels"), marks=pytest.mark.native, id="native")
NUMPY_BACKEND = pytest.param(("docker", "numpy"), marks=pytest.mark.docker, id="docker")
SUBMODULES = {"statsmodels": "statsmodels.api", "numpy": "numpy.testing"}
native_only = pytest.mark.parametrize("preload_config", [STATSMODELS_BACKEND], indirect=True)
# Imports, and an expression that uses them.
IMPORTS = [
    ("import statsmodels.api as sm", "sm.add_constant([1.0, 2.0])"),
    ("import statsmodels.api as sm; from scipy import stats", "stats.norm"),
    ("from scipy.signal import detrend", "detrend([1.0, 2.0])"),
    ("import scipy as sp", "sp.signal.detrend([1.0, 2.0])"),
    ("import importlib", "importlib.import_module('statsmodels.api')"),
]


@pytest.fixture(scope="module", params=[STATSMODELS_BACKEND, NUMPY_BACKEND])
def preload_config(request):
    """A backend name and the declared package."""
    return request.param


@pytest.fixture
def submodule(preload_config):
    return SUBMODULES[preload_config[1]]


@pytest.fixture(scope="module")
def grade_source(preload_config, make_challenge):
    backend_name, package = preload_config
    challenge = make_challenge(SPEC % package)
    with Grader(backend_name, jobs=1) as grader:
        yield lambda source: grader.grade_submission(
            challenge, Submission("ada", {"double.py": textwrap.dedent(source).encode()})
        )


def write_distribution(directory, name, modules):
    (directory / name).mkdir()
    for file_name, source in modules.items():
        (directory / name / file_name).write_text(source)
    (metadata := directory / f"{name}-1.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1")
    (metadata / "RECORD").write_text("".join(f"{name}/{file},,\n" for file in modules))


def get_verdicts(result):
    return [case.verdict for case in result.cases]


def test_submodule_is_imported_before_the_submission_runs(grade_source, submodule):
    result = grade_source(f"""
        import sys
        is_preloaded = "{submodule}" in sys.modules
        import {submodule}
        def double(x): return is_preloaded and 2 * x
    """)
    assert result.status == "passed", result


@native_only
@pytest.mark.parametrize(("statement", "expression"), IMPORTS)
def test_imports_use_no_time_or_memory(grade_source, statement, expression):
    body = f"    {expression}\n    return 2 * x\n"
    for header in (f"{statement}\ndef double(x):\n", f"def double(x):\n    {statement}\n"):
        result = grade_source(header + body)
        assert result.status == "passed", result


@pytest.mark.parametrize(
    ("statement", "verdict"),
    [
        ("while time.process_time() < 0.6: importlib.import_module(NAME)", "timeout"),
        ("bytearray(64 << 20)", "memory"),
        ("os.fork()", "error"),
    ],
)
def test_limits_are_enforced_after_preloading(grade_source, submodule, statement, verdict):
    result = grade_source(f"""
        import importlib, os, time
        import {submodule}
        NAME = "{submodule}"
        def double(x):
            {statement}
            return 2 * x
    """)
    assert get_verdicts(result)[0] == verdict


def test_patches_are_isolated_between_submissions(grade_source, submodule):
    patching_source = f"import {submodule}\n{submodule}.patched = True\ndouble = lambda x: 2 * x"
    checking_source = (
        f"import {submodule}\ndouble = lambda x: hasattr({submodule}, 'patched') or 2 * x"
    )
    assert [grade_source(source).status for source in (patching_source, checking_source)] == [
        "passed"
    ] * 2


@native_only
def test_imports_are_isolated_between_submissions(grade_source):
    importing_source = "import statsmodels.api as sm\ndef double(x): return sm.OLS and 2 * x"
    non_importing_source = "import statsmodels\ndef double(x): return statsmodels.api and 2 * x"
    assert grade_source(importing_source).status == "passed"
    assert grade_source(non_importing_source).status == "failed"


def test_equivalent_imports_share_one_fork_server(grade_source, submodule):
    def get_parent_pid(imports):
        result = grade_source(f"import os, {imports}\ndef double(x): raise OSError(os.getppid())")
        return result.cases[0].message

    first_pid = get_parent_pid(submodule)
    assert get_parent_pid("numpy") != first_pid
    assert get_parent_pid(f"{submodule}, numpy.linalg") == first_pid


def test_evicted_fork_servers_are_restarted(grade_source):
    names = ["ma", "fft", "polynomial", "testing", "matlib", "char", "rec", "typing", "ctypeslib"]
    for name in names * 2:
        source = f"import numpy.{name}\ndef double(x): return 2 * x"
        assert grade_source(source).status == "passed"


def test_missing_module_is_reported_to_the_learner(grade_source, submodule):
    result = grade_source(f"def double(x):\n    import {submodule}.absent\n    return 2 * x")
    assert get_verdicts(result)[0] == "error"
    assert f"{submodule}.absent" in result.cases[0].message


@pytest.mark.parametrize("sandbox", [pytest.param("native", marks=pytest.mark.native), "none"])
def test_slow_submodule_without_bytecode(sandbox, tmp_path, make_challenge, judge_cli):
    """The submodule needs more than the 2 s that a top-level statement is allowed."""
    source = "import time\nend = time.process_time() + 2.2\nwhile time.process_time() < end: pass"
    write_distribution(tmp_path, "slow", {"__init__.py": "", "api.py": f"{source}\nFACTOR = 2"})
    (tmp_path / "double.py").write_text("import slow.api\ndouble = lambda x: slow.api.FACTOR * x")
    challenge = make_challenge(SPEC % "slow")
    arguments = [tmp_path / "double.py", "-c", challenge.directory, "--sandbox", sandbox]
    process = judge_cli("check", *arguments, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.mark.parametrize("sandbox", [pytest.param("native", marks=pytest.mark.native), "none"])
@pytest.mark.parametrize("package", ["numpy", "broken"])
def test_startup_failure_includes_library_output(sandbox, package, tmp_path, make_challenge):
    """The library prints to standard output and exits, as MKL does."""
    source = "import os; os.write(1, b'FATAL: cannot load libcore.so\\n'); os._exit(2)"
    write_distribution(tmp_path, package, {"__init__.py": source})
    challenge = make_challenge(SPEC % package)
    # The judge itself imports the real numpy; only the sandbox finds the broken package.
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        patch.delitem(sys.modules, "numpy", raising=False)
        patch.setenv("JUDGE_CACHE", str(tmp_path / "cache"))
        with Grader(sandbox, jobs=1) as grader, pytest.raises(SandboxError) as error_info:
            grader.get_runner(challenge).pool.run_job([])
    assert "FATAL: cannot load libcore.so" in str(error_info.value)
