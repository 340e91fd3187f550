"""Convert a learner's submitted files into a program to run."""
