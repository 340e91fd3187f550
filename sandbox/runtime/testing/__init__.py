"""Run existing tests (statements, doctests, pytest and unittest files) against a submission."""
