"""The source formats, and their detection."""

from pathlib import Path

from judge.importers import exercism, kattis, nbgrader, otter, python_tests
from judge.importers.model import SourceFormat
from judge.importers.source_files import SourceTree

# In order of precedence.
_FORMATS = (exercism.FORMAT, kattis.FORMAT, otter.FORMAT, nbgrader.FORMAT)


def detect_sources(tree: SourceTree) -> list[tuple[SourceFormat, Path]]:
    """Return each source in `tree` with its format."""
    sources: list[tuple[SourceFormat, Path]] = []
    for source_format in _FORMATS:
        claimed_paths = {path for _, path in sources}
        sources += [
            (source_format, path)
            for path in source_format.find_sources(tree)
            if claimed_paths.isdisjoint((path, *path.parents))
        ]
    # A track or a course has tests of its own tools, which are not assignments.
    return sources or [(python_tests.FORMAT, path) for path in python_tests.find_sources(tree)]
