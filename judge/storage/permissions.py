"""Restrict an output directory that was written with the umask's modes to its owner."""

import stat
from contextlib import suppress
from pathlib import Path

_GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_OUTPUT_PATTERNS = (
    *("grades.csv", "moved.csv", "report.html", "feedback.zip", "links.csv", "links-[0-9]*.csv"),
    *("*-upload.csv", "*-upload.xls", "gradebook-*.backup"),
)


def restrict_to_owner(gradebook_path: Path) -> None:
    """If other users can access the gradebook, revoke their access to it and to its outputs.

    A directory that also holds the user's own files, or is the working directory, keeps its mode.
    """
    if not gradebook_path.stat().st_mode & _GROUP_AND_OTHERS:
        return
    directory = gradebook_path.parent
    pages_directory = directory / "feedback"
    pages = set(pages_directory.glob("*.html"))
    outputs = {path for pattern in _OUTPUT_PATTERNS for path in directory.glob(pattern)}
    outputs |= {Path(f"{gradebook_path}{suffix}") for suffix in ("-wal", "-shm")}
    if _contains_only(pages_directory, pages):
        outputs.add(pages_directory)
    if _contains_only(directory, {gradebook_path, *outputs}) and not directory.samefile("."):
        _revoke_access(directory)
    for path in pages | outputs:
        if not path.is_symlink():
            _revoke_access(path)
    _revoke_access(gradebook_path)  # last, so that an interrupted call is repeated


def _contains_only(directory: Path, expected_paths: set[Path]) -> bool:
    """Ignores what file managers and spreadsheets add, such as .DS_Store and lock files."""
    return directory.is_dir() and all(
        path in expected_paths or path.name.startswith((".DS_Store", ".~lock.", "~$"))
        for path in directory.iterdir()
    )


def _revoke_access(path: Path) -> None:
    # The path may be absent, belong to another user, or be on a file system without modes.
    with suppress(OSError):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_GROUP_AND_OTHERS)
