"""Confinement: seccomp, Landlock, resource limits and the scratch directory."""
