"""Parse and validate a challenge directory into typed objects."""
