"""Diagnosis, redaction and feedback messages. Pure functions."""
