"""Benchmarks of the judge and of other graders. `python -m benchmarks --help` lists them."""
