"""Render results and grades as text, HTML, CSV, JSON and JUnit XML."""
