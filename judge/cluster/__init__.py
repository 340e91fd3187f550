"""Distributed grading on Dask workers."""
