"""Rosters, policy and grade calculation. Pure: no file I/O and no database."""
