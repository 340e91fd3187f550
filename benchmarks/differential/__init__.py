"""Grade the same notebooks with Otter or nbgrader and with the judge, and compare the points."""
