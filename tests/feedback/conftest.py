import pytest


@pytest.fixture(autouse=True)
def enable_debug_mode(monkeypatch):
    """Otherwise an exception during diagnosis would look like an empty list of diagnoses."""
    monkeypatch.setenv("JUDGE_DEBUG", "1")
