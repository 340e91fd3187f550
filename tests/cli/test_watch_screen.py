"""`judge check --watch` at a terminal that is shorter than the feedback."""

import os
import re
import subprocess
import sys

import pytest

from tests.web.samples import CORRECT_CODE, NEGATED_CODE

pty = pytest.importorskip("pty")


@pytest.mark.parametrize(
    ("code", "expected_pattern"),
    [
        (NEGATED_CODE, r"\A.*\n.*opposite sign"),
        # The repair search ends after the first screen is drawn.
        (CORRECT_CODE.replace("abs(r)", "abs(r[1:])"), r"Hint: .*Line 5"),
    ],
    ids=["diagnosis", "repair"],
)
def test_feedback_stays_on_screen(tmp_path, grader, code, expected_pattern):
    path = tmp_path / "residual_summary.py"
    path.write_text(code)
    controller_fd, terminal_fd = pty.openpty()
    command = [sys.executable, "-m", "judge", "check", path, "--watch"]
    process = subprocess.Popen(
        [*command, "--sandbox", grader.backend_name],
        stdout=terminal_fd,
        stderr=terminal_fd,
        env=os.environ | {"LINES": "16", "COLUMNS": "80"},
    )
    os.close(terminal_fd)
    output = b""
    try:
        while not re.search(rb"Ctrl\+C stops.\r\n\r\n", output):
            output += os.read(controller_fd, 4096)
    finally:
        process.terminate()
        process.wait()
        os.close(controller_fd)
    screen = output.decode().rpartition("\x1b[2J")[2].split("\r\n")
    assert len(screen) <= 16
    assert re.search(expected_pattern, "\n".join(screen)), screen
    assert any("more lines without --watch" in line for line in screen)
