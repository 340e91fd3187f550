"""Poll for file changes, for `judge check --watch`.

A few `stat` calls fifty times a second have negligible cost, and unlike file system events they
also work on network drives and in containers.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import click

from judge.errors import InputError
from judge.submission.collect import read_submission
from judge.submission.program import Submission

POLL_INTERVAL_SECONDS = 0.02


def watch_submission(path: Path, submission: Submission) -> Iterator[Submission]:
    """Yield each new version of the submission at `path`, until KeyboardInterrupt."""
    previous_stats = None
    try:
        while True:
            click.echo("\nWatching for the next save. Ctrl+C stops.\n", err=True)
            latest = submission
            while latest == submission:
                time.sleep(POLL_INTERVAL_SECONDS)
                # Stat before reading, so that the next poll detects a save during the read.
                if (file_stats := _stat_files(path, submission)) != previous_stats:
                    previous_stats = file_stats
                    latest = _read_saved_submission(path, submission)
            submission = latest
            yield submission
    except KeyboardInterrupt:
        return


def _read_saved_submission(path: Path, previous: Submission) -> Submission:
    """While an editor saves, the file may be gone or empty for a moment."""
    for retry_delay in (5 * POLL_INTERVAL_SECONDS, 0):
        try:
            latest = read_submission(path, previous.learner)
        except InputError:
            return previous
        if all(
            content or previous.files.get(name) == content for name, content in latest.files.items()
        ):
            break
        time.sleep(retry_delay)
    return latest


def _stat_files(path: Path, submission: Submission) -> dict[Path, tuple[int, ...]]:
    """Directories are included, because their mtime changes when a file is created."""
    root = path if path.is_dir() else path.parent
    files = [root / name for name in submission.files]
    file_stats: dict[Path, tuple[int, ...]] = {}
    for watched_path in {path, root, *files, *(file.parent for file in files)}:
        try:
            stat_result = watched_path.stat()
        except OSError:
            continue
        file_stats[watched_path] = (
            stat_result.st_mtime_ns,
            stat_result.st_ctime_ns,
            stat_result.st_size,
            stat_result.st_ino,
        )
    return file_stats
