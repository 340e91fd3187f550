"""Resolve a suite, execute a submission, score it and diagnose its failures."""
