"""Read a class's directory or zip: paths are listed eagerly, and contents are read lazily."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from judge.course.model import RosterEntry
from judge.errors import InputError
from judge.lms.name_encoding import NameDecoder
from judge.submission import limits
from judge.submission.archives import SYMLINK_REASON, Archive
from judge.submission.collect import list_file_sizes, read_file
from judge.submission.file_names import is_code, is_ignored
from judge.text import escape_surrogates

# A zip that exceeds both limits is rejected as a bomb. Source code compresses about 5:1.
BOMB_BYTES = 500_000_000
BOMB_RATIO = 100


class DownloadSource(NamedTuple):
    name: str
    is_zip: bool
    sizes: dict[str, int]  # of the files that can be read, by relative POSIX path
    rejected: dict[str, str]  # the reason for each other path, as a predicate: "is a symbolic link"
    directories: list[str]  # those that are significant even when empty, each ending in "/"
    read: Callable[[str, int], bytes]  # takes a path and a size limit in bytes
    has_unknown_encoding: bool = False  # some names are neither UTF-8 nor matched to the roster


@contextmanager
def open_source(
    path: Path, ignored_paths: Collection[Path] = (), roster_entries: Collection[RosterEntry] = ()
) -> Iterator[DownloadSource]:
    """`ignored_paths` are the judge's own files and directories, which may be inside `path`.

    `roster_entries` identify the code page of file names that are not UTF-8.
    """
    decoder = NameDecoder(roster_entries)
    if path.is_dir():
        yield _scan_directory(
            path.resolve(), {ignored_path.resolve() for ignored_path in ignored_paths}, decoder
        )
    elif not path.exists():
        raise InputError(f"There is no directory or zip at {path}.")
    elif is_code(path.name) or not path.is_file():
        raise InputError(
            f"{path} is not a class's directory or zip. For one file, use `judge check`."
        )
    else:
        with Archive(path, decode_paths=decoder.decode_paths) as archive:
            _validate_archive(archive, path)
            sizes, rejected = archive.sizes, archive.rejected
            name = escape_surrogates(path.stem)
            yield DownloadSource(name, True, sizes, rejected, [], archive.read, decoder.has_failed)


def _validate_archive(archive: Archive, path: Path) -> None:
    if sum(archive.sizes.values()) > max(BOMB_BYTES, BOMB_RATIO * path.stat().st_size):
        largest_member = max(archive.sizes, key=archive.sizes.__getitem__)
        raise InputError(
            f"{path} was not read: it unpacks to over {limits.format_size(BOMB_BYTES)} and to more "
            f"than {BOMB_RATIO} times its own size, as a zip bomb does. Its largest member is "
            f"{largest_member!r} ({limits.format_size(archive.sizes[largest_member])})."
        )
    if archive.rejected and not archive.sizes:
        member, reason = next(iter(archive.rejected.items()))
        raise InputError(f"Nothing in {path} can be read: {member!r} {reason}.")


def _scan_directory(root: Path, ignored_paths: set[Path], decoder: NameDecoder) -> DownloadSource:
    sizes: dict[str, int] = {}
    rejected: dict[str, str] = {}
    directories: list[str] = []

    def add_directory(directory: str) -> None:
        def reject_path(path: str, reason: str) -> None:
            rejected[f"{directory}/{path.rstrip('/')}"] = reason

        directories.append(f"{directory}/")
        if os.path.lexists(os.path.join(root, directory, ".git")):
            directories.append(f"{directory}/.git/")
        for path, size in list_file_sizes(root / directory, reject_path).items():
            sizes[f"{directory}/{path}"] = size

    skipped_names = {path.name for path in ignored_paths if path.parent == root}
    try:
        with os.scandir(root) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{root} cannot be read: {error.strerror}.") from None
    for entry in entries:
        if entry.name in skipped_names or is_ignored(entry.name):
            continue
        if entry.is_symlink():
            rejected[entry.name] = SYMLINK_REASON
        elif entry.is_dir():
            add_directory(entry.name)
        elif entry.is_file():
            sizes[entry.name] = entry.stat().st_size

    paths = [*sizes, *rejected, *directories]
    decoded_paths = decoder.decode_paths(
        [os.fsencode(path) for path in paths if not path.isascii()]
    )
    names = {
        path: decoded_paths.get(os.fsencode(path)) or escape_surrogates(path) for path in paths
    }
    disk_paths = {names[path]: path for path in sizes}
    sizes = {names[path]: size for path, size in sizes.items()}
    rejected = {names[path]: reason for path, reason in rejected.items()}
    directories = [names[path] for path in directories]

    def read_content(path: str, limit: int) -> bytes:
        if sizes[path] > limit:
            raise InputError(f"{path} is larger than {limits.format_size(limit)}.")
        return read_file(root / disk_paths[path])

    return DownloadSource(
        escape_surrogates(root.name),
        False,
        sizes,
        rejected,
        directories,
        read_content,
        decoder.has_failed,
    )
