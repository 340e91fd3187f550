"""`--sandbox auto` probes the engine only when a submission has to run."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.cli.main import main
from judge.execution.backend import Backend

SUBMISSION = Path(__file__).parents[2] / "challenges" / "residual-summary" / "reference.py"


@pytest.mark.docker
def test_unchanged_rerun_starts_no_container(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("class").mkdir()
    shutil.copy(SUBMISSION, "class/ada.py")
    arguments = ["grade", "class", "-c", "residual-summary", "--sandbox", "auto", "--jobs", "1"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    start_calls = []
    monkeypatch.setattr(Backend, "_start_container", lambda *args: start_calls.append(args))
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, start_calls) == (0, [])
    assert "nothing was run" in result.stderr
