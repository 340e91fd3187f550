"""Back up a course to one archive, and restore it on either database engine.

The archive is a gzip-compressed tar file. It holds a manifest, a SQLite snapshot of the gradebook
and the course's files, at their paths relative to their common ancestor.
"""

import gzip
import io
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from judge import __version__
from judge.errors import InputError
from judge.files import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    create_private_directory,
    replace_atomically,
)
from judge.services.courses import find_challenge_directory, get_stored_course, has_course_file
from judge.services.gradebooks import has_gradebook, open_database
from judge.services.runs import get_last_run
from judge.spec.catalog import SHIPPED_DIRECTORY
from judge.storage import snapshots
from judge.storage.accounts import has_site_data
from judge.storage.database import Database
from judge.storage.records import DATABASE_FILE

BACKUP_FORMAT = 1
MANIFEST_FILE = "judge-backup.json"
_EXCLUDED_DIRECTORY_NAMES = {".git", ".venv", "__pycache__"}
_CHUNK_BYTES = 1 << 20


class Manifest(msgspec.Struct, frozen=True):
    format: int
    judge_version: str
    created: datetime
    output_directory: str  # relative to the archive's root


class Backup(NamedTuple):
    path: Path
    file_count: int  # besides the gradebook
    notes: list[str]


def create_backup(
    destination: Path, output_directory: Path, url: str | None, included_paths: Sequence[Path]
) -> Backup:
    """`destination` is a new file, or a directory in which to create one named after the time."""
    created = datetime.now(UTC).replace(microsecond=0)
    if destination.is_dir():
        destination /= f"judge-{created:%Y%m%dT%H%M%SZ}.tar.gz"
    if destination.exists():
        raise InputError(f"{destination} exists. Give a new file's name, or a directory.")
    if not destination.parent.is_dir():
        raise InputError(f"The directory {destination.parent} does not exist.")
    if not has_gradebook(output_directory):
        raise InputError(f"There is no gradebook in {output_directory}. Give its --out.")
    snapshots.require_current_schema(output_directory, url)
    output_directory = output_directory.resolve()
    with (
        open_database(output_directory, url) as database,
        tempfile.TemporaryDirectory(prefix=".", dir=destination.parent) as staging_directory,
    ):
        notes: list[str] = []
        paths = {*_iter_course_paths(database, notes), *map(_normalize_path, included_paths)}
        notes += (
            f"{path} is missing, so it is not in the backup." for path in _find_missing(paths)
        )
        if not (included_paths or has_course_file(database)) and _has_site(database):
            notes.append("Add the files that you give as --roster and --policy with --include.")
        files = sorted(set(_iter_files(paths, output_directory)))
        root = Path(os.path.commonpath([output_directory.parent, *(path.parent for path in files)]))
        snapshot_path = Path(staging_directory, DATABASE_FILE)
        snapshots.write_snapshot(database.connector, snapshot_path)
        output_name = output_directory.relative_to(root).as_posix()
        members = {path.relative_to(root).as_posix(): path for path in files}
        members[f"{output_name}/{DATABASE_FILE}"] = snapshot_path
        manifest = Manifest(BACKUP_FORMAT, __version__, created, output_name)
        _write_archive(destination, manifest, members)
    return Backup(destination, len(files), notes)


def restore_backup(archive_path: Path, directory: Path, url: str | None) -> Manifest:
    """Restore into the new or empty `directory` and, with `url`, into that empty database."""
    if directory.exists() and any(directory.iterdir()):
        raise InputError(f"{directory} is not empty. Restore into a new or empty directory.")
    if url:
        snapshots.require_empty_database(url)
    create_private_directory(directory)
    directory.chmod(PRIVATE_DIRECTORY_MODE)
    with tempfile.TemporaryDirectory(prefix=".", dir=directory) as staging_name:
        staging_directory = Path(staging_name).resolve()
        manifest = _extract_archive(archive_path, staging_directory)
        output_directory = staging_directory / manifest.output_directory
        output_directory.chmod(PRIVATE_DIRECTORY_MODE)
        open_database(output_directory, url).close()  # migrates it, and copies it to `url`
        if url:
            (output_directory / DATABASE_FILE).unlink()
        for path in list(staging_directory.iterdir()):
            path.rename(directory / path.name)
    return manifest


def _has_site(database: Database) -> bool:
    return any(map(has_site_data, map(database.get_gradebook, database.get_assignment_names())))


def _normalize_path(path: Path) -> Path:
    """Keep symbolic links, since the course's files refer to a link's path, not its target's."""
    return Path(os.path.abspath(path))


def _find_missing(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.exists())


def _iter_course_paths(database: Database, notes: list[str]) -> Iterator[Path]:
    """Yield the files and directories that the gradebook refers to, except installed challenges."""
    paths: list[Path] = []
    for name in database.get_assignment_names():
        run = get_last_run(database.get_gradebook(name))
        paths += map(database.resolve_path, filter(None, [run.roster, *run.challenges.values()]))
    if course := get_stored_course(database):
        directory = database.resolve_path(course.directory)
        if has_course_file(database):  # its name is not stored
            paths += [*directory.glob("*.y*ml")] or [directory / "course.yaml"]
        if course.file_spec.roster:
            paths.append(directory / course.file_spec.roster.replace("\\", "/"))
        assignments = [*course.spec.assignments.values(), *course.file_spec.assignments.values()]
        for reference in sorted({name for entry in assignments for name in entry.challenges}):
            try:
                paths.append(_find_challenge_path(reference, directory))
            except InputError as error:
                notes.append(f"The challenge {reference} is not in the backup: {error}")
    for path in paths:
        if path.resolve().parent != SHIPPED_DIRECTORY.resolve():
            yield _normalize_path(path)


def _find_challenge_path(reference: str, course_directory: Path) -> Path:
    target = find_challenge_directory(reference, course_directory)
    candidates = (course_directory / parent / reference for parent in ("", "challenges"))
    return next((path for path in candidates if path.resolve() == target), target)


def _iter_files(paths: Iterable[Path], output_directory: Path) -> Iterator[Path]:
    """Expand directories. `output_directory` is skipped: it has the live gradebook and links."""

    def iter_tree(path: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        if path.is_file():
            yield path
        elif path.is_dir() and (target := path.resolve()) not in ancestors:
            for child in path.iterdir():
                if child.name not in _EXCLUDED_DIRECTORY_NAMES:
                    yield from iter_tree(child, ancestors | {target})

    for path in paths:
        yield from iter_tree(path, frozenset([output_directory]))


def _write_archive(path: Path, manifest: Manifest, members: dict[str, Path]) -> None:
    def build_header(name: str, size: int, modification_time: float) -> tarfile.TarInfo:
        header = tarfile.TarInfo(name)
        header.size, header.mtime, header.mode = size, int(modification_time), PRIVATE_FILE_MODE
        return header

    with replace_atomically(path) as temporary_path, temporary_path.open("wb") as output:
        with tarfile.open(path.name, "w:gz", output, compresslevel=6) as archive:
            data = msgspec.json.encode(manifest)
            header = build_header(MANIFEST_FILE, len(data), manifest.created.timestamp())
            archive.addfile(header, io.BytesIO(data))
            for name, member_path in members.items():
                with member_path.open("rb") as file:
                    status = os.fstat(file.fileno())
                    archive.addfile(build_header(name, status.st_size, status.st_mtime), file)
        output.flush()
        os.fsync(output.fileno())


def _extract_archive(path: Path, directory: Path) -> Manifest:
    def build_error(cause: object) -> InputError:
        return InputError(f"{path} is damaged, or not from `judge backup`: {cause}.")

    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            manifest = None
            for member in archive:
                target = (directory / member.name).resolve()
                if not (member.isfile() and target.parent.is_relative_to(directory)):
                    raise build_error(f"{member.name!r} is not a regular file inside the archive")
                source = archive.extractfile(member)
                assert source
                if manifest:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.touch(PRIVATE_FILE_MODE)
                    with target.open("wb") as file:
                        shutil.copyfileobj(source, file)
                    continue
                if member.name != MANIFEST_FILE:
                    break
                manifest = msgspec.json.decode(source.read(_CHUNK_BYTES), type=Manifest)
                if manifest.format > BACKUP_FORMAT:
                    raise InputError(f"{path} was written by a later release. Upgrade the judge.")
            if not manifest:
                raise build_error(f"it has no {MANIFEST_FILE}")
            while stream.read(_CHUNK_BYTES):  # gzip verifies its checksum at the end of the stream
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError) as error:
        raise build_error(error) from None
    snapshot_path = (directory / manifest.output_directory / DATABASE_FILE).resolve()
    if not (snapshot_path.is_relative_to(directory) and snapshot_path.is_file()):
        raise build_error(f"it has no {DATABASE_FILE}")
    return manifest
