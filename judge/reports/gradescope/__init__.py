"""A Gradescope autograder: the zip that `judge publish` writes, and its entry point."""
