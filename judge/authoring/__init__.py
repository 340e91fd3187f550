"""Scaffolding, verifying and publishing challenges."""
