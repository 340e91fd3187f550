"""Large arrays are compared in blocks and sampled for a diagnosis, with the same outcome."""

import pytest

from judge.api import Judge
from judge.spec.loader import load_challenge

SPEC = """
format: 1
file: scale.py
function: scale
arguments: {values: array}
cases:
  - name: large
    generate: {size: 200000, args: {values: {normal: [0, 1]}}}
"""


@pytest.mark.native
def test_single_wrong_element_fails_and_prevents_a_diagnosis(tmp_path):
    (tmp_path / "challenge.yaml").write_text(SPEC)
    (tmp_path / "reference.py").write_text("def scale(values):\n    return values * 3\n")
    challenge = load_challenge(tmp_path)
    with Judge("native", jobs=1) as judge:

        def grade_source(factor, statement="pass"):
            (path := tmp_path / "scale.py").write_text(
                f"def scale(values):\n    result = values * {factor}\n    {statement}\n"
                "    return result\n"
            )
            return judge.grade_file(challenge, path)

        assert grade_source(3).status == "passed"
        assert [diagnosis.id for diagnosis in grade_source(-3).diagnoses] == ["sign"]
        assert "[150001]" in grade_source(3, "result[150_001] += 1").cases[0].message
        assert not grade_source(-3, "result[150_001] = 1000").diagnoses
