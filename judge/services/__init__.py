"""Use cases. The CLI, the site and the Python API all call these."""
