"""The elapsed time appears only on a terminal, and only for a long operation."""

import sys
import time

import pytest

from judge import progress


@pytest.mark.parametrize(
    ("is_terminal", "seconds", "is_shown"), [(True, 0, False), (True, 1, True), (False, 1, False)]
)
def test_elapsed_time_is_shown_and_erased(monkeypatch, capsys, is_terminal, seconds, is_shown):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0.2)
    monkeypatch.setattr(progress, "UPDATE_SECONDS", 0.1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with progress.show_elapsed_time("Exporting"):
        time.sleep(seconds)
    stderr = capsys.readouterr().err
    if is_shown:
        assert stderr.startswith("Exporting: ") and stderr.endswith(f" s\r{' ' * 14}\r")
    else:
        assert stderr == ""
