"""Equality of plain values, within a tolerance. All functions are pure."""
