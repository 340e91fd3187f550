"""The sandbox's dependencies, and the modules that fast commands may import."""

import ast
import subprocess
import sys

import pytest

from judge.cache import ROOT
from judge.spec.catalog import SHIPPED_DIRECTORY


def list_imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_sandbox_imports_only_allowed_packages():
    imported_modules = {
        name[0] for path in (ROOT / "sandbox").rglob("*.py") for name in list_imports(path)
    }
    allowed_modules = {"sandbox", "numpy", "pyseccomp", "pandas", "matplotlib", "pytest", "_pytest"}
    assert imported_modules - sys.stdlib_module_names <= allowed_modules


def test_source_contains_no_challenge_names():
    names = [directory.name for directory in SHIPPED_DIRECTORY.iterdir() if "-" in directory.name]
    names += [name.replace("-", "_") for name in names]
    sources = [*(ROOT / "judge").rglob("*.py"), *(ROOT / "sandbox").rglob("*.py")]
    assert names
    assert [
        (path.name, name)
        for path in sources
        for name in names
        if name in path.read_text(encoding="utf-8")
    ] == []


@pytest.mark.native
@pytest.mark.parametrize(
    "command", ["--help", "list", "check --sandbox native submissions/ada/residual_summary.py"]
)
def test_fast_commands_import_no_heavy_packages(command):
    importtime_command = [sys.executable, "-X", "importtime", "-m", "judge", *command.split()]
    for _ in range(2):  # the first run caches the expected values
        process = subprocess.run(
            importtime_command, cwd=ROOT, capture_output=True, text=True, check=True
        )
    loaded_modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "click" in loaded_modules
    assert loaded_modules.isdisjoint(["numpy", "rich", "docker", "IPython", "jinja2", "pandas"])
