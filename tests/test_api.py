import re

import pytest

from judge.api import Judge, load_challenge
from judge.cache import ROOT
from judge.errors import InputError, SandboxError


def test_the_documented_example_runs(capsys, monkeypatch, grader):
    monkeypatch.chdir(ROOT)
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1]
    exec(code.replace("Judge()", f"Judge({grader.backend_name!r})"), {})
    first_line, *learner_lines = capsys.readouterr().out.splitlines()
    assert first_line == "passed 12.0 12.0"
    assert len(learner_lines) == 12
    assert any(line.endswith("['sign']") for line in learner_lines)


def test_bad_input_raises_the_documented_error(tmp_path):
    with pytest.raises(InputError, match="residual-summary"):
        load_challenge("residual-sumary")
    with Judge("none") as judge, pytest.raises(InputError):
        judge.grade_file(load_challenge("residuals"), tmp_path / "absent.py")


def test_challenge_name_is_accepted_and_closed_judge_raises(grader):
    file = ROOT / "submissions/ada/residual_summary.py"
    with Judge(grader.backend_name, jobs=1) as judge:
        assert judge.grade_file("residual-summary", file).score == 12
    with pytest.raises(SandboxError, match="has ended"):
        judge.grade_file("residual-summary", file)
    with pytest.raises(InputError, match="at least 1"):
        Judge(jobs=-1)
