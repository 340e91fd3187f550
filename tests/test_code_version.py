"""A stored result is reused only while the code that produced it is unchanged."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.native
def test_editing_a_nested_module_regrades_the_class(tmp_path, judge_cli):
    for package in ("judge", "sandbox", "challenges"):
        shutil.copytree(ROOT / package, tmp_path / "checkout" / package)
    shutil.copytree(ROOT / "submissions" / "ada", tmp_path / "class" / "ada")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "checkout")}

    def grade_and_count_regrades():
        judge_cli("grade", "class", "--sandbox", "native", cwd=tmp_path, env=environment)
        return judge_cli("history", "ada", cwd=tmp_path, env=environment).stdout.count("regraded")

    assert grade_and_count_regrades() == 0
    nested_package = tmp_path / "checkout" / "sandbox" / "nested"
    nested_package.mkdir()
    (nested_package / "module.py").write_text("VALUE = 1\n")
    assert grade_and_count_regrades() == 1
