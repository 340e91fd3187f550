"""Read an untrusted zip archive. Nothing is written to disk."""

import io
import re
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Self

from judge.errors import InputError
from judge.submission import limits
from judge.submission.file_names import find_ignored_paths
from judge.text import escape_surrogates

SYMLINK_REASON = "is a symbolic link, which is never followed"

_MAX_PATH_LENGTH = 1024
_UTF8_FLAG = 0x800
_ENCRYPTED_FLAG = 0x1
_UNICODE_PATH_FIELD = 0x7075  # Info-ZIP's extra field: version, CRC of the name, UTF-8 name
_UNIX_SYSTEM = 3
_PATH_TRAVERSAL = re.compile(r"^/|^[A-Za-z]:/|(?:^|/)\.\.(?:/|$)")
# zipfile raises all of these for a corrupt archive.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    ValueError,
    OverflowError,
)


class ArchiveError(InputError):
    """An archive, or one member of it, cannot be read."""


class Archive:
    """A zip's central directory. A member is decompressed only when it is read.

    `sizes` maps each readable member's relative POSIX path to its size, ignored files excluded.
    `rejected` maps the other paths to a reason that completes a sentence: f"{path} {reason}."
    `decode_paths` receives the names with no declared encoding, and returns those it can decode.
    """

    def __init__(
        self,
        source: Path | bytes,
        name: str = "",
        decode_paths: Callable[[Collection[bytes]], dict[bytes, str]] = lambda _: {},
    ) -> None:
        self._decode_paths = decode_paths
        default_name = source.name if isinstance(source, Path) else "The archive"
        self.name = escape_surrogates(name or default_name)
        self.sizes: dict[str, int] = {}
        self.rejected: dict[str, str] = {}
        self._members: dict[str, zipfile.ZipInfo] = {}
        # Count signatures to reject an oversize central directory before zipfile parses it.
        if isinstance(source, bytes):
            self._check_entry_count(source.count(b"PK\x01\x02"))
        try:
            size = source.stat().st_size if isinstance(source, Path) else len(source)
            self._zip = zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source))
        except OSError as error:
            raise ArchiveError(f"{self.name} cannot be read: {error.strerror}.") from None
        except _CORRUPTION_ERRORS:
            raise ArchiveError(f"{self.name} is not a zip archive, or is damaged.") from None
        try:
            self._index_members(size)
        except ArchiveError:
            self.close()
            raise

    def _check_entry_count(self, entry_count: int) -> None:
        if entry_count > limits.MAX_ENTRIES:
            raise ArchiveError(f"{self.name} has more than {limits.MAX_ENTRIES:,} entries.")

    def _index_members(self, archive_size: int) -> None:
        members = self._zip.infolist()
        self._check_entry_count(len(members))
        # Overlapping members let a zip bomb decompress to terabytes.
        if sum(member.compress_size for member in members) > archive_size:
            raise ArchiveError(f"{self.name} is damaged: its files overlap.")
        for member, path in zip(members, self._build_paths(members), strict=True):
            if _PATH_TRAVERSAL.search(path.replace("\\", "/")):
                path = path.replace("\\", "/")
                self.rejected[path[:_MAX_PATH_LENGTH]] = (
                    "points outside its directory and was not read"
                )
            elif len(path) > _MAX_PATH_LENGTH:
                self.rejected[path[:_MAX_PATH_LENGTH]] = "has too long a path and was not read"
            elif path and not path.endswith("/"):
                self._members[
                    "/".join(part for part in path.split("/") if part not in ("", "."))
                ] = member
        ignored_paths = find_ignored_paths(self._members)
        for path, member in self._members.items():
            if path in ignored_paths:
                continue
            if reason := _get_rejection_reason(member):
                self.rejected[path] = reason
            else:
                self.sizes[path] = member.file_size

    def _build_paths(self, members: list[zipfile.ZipInfo]) -> list[str]:
        stored_names = list(map(_get_stored_name, members))
        decoded_names = self._decode_paths(
            [name for name in stored_names if isinstance(name, bytes)]
        )
        names = [
            name if isinstance(name, str) else decoded_names.get(name) or _decode_name(name)
            for name in stored_names
        ]
        # On Unix a backslash can be part of a name, as in "CAMPUS\ada/hw.py". In a zip with no
        # such path it is the separator that some Windows tools write.
        has_literal_backslash = any(
            member.create_system == _UNIX_SYSTEM and "\\" in name and "/" in name.rstrip("/")
            for member, name in zip(members, names, strict=True)
        )
        return [
            unicodedata.normalize("NFC", name if has_literal_backslash else name.replace("\\", "/"))
            for name in names
        ]

    def read(self, path: str, limit: int = limits.MAX_FILE_BYTES) -> bytes:
        size = self.sizes[path]
        if size > limit:
            raise ArchiveError(f"{path} {format_size_rejection(limit)}.")
        try:
            with self._zip.open(self._members[path]) as stream:
                # Given a byte count, zipfile never inflates much more than the declared size.
                return stream.read(size + 1)
        except (OSError, *_CORRUPTION_ERRORS):
            raise ArchiveError(f"{path} is damaged in {self.name} and was not read.") from None

    def close(self) -> None:
        self._zip.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def format_size_rejection(limit: int) -> str:
    return f"is larger than {limits.format_size(limit)} and was not read"


def _get_stored_name(member: zipfile.ZipInfo) -> str | bytes:
    """Return the member's name: as bytes if the zip does not declare its encoding."""
    # `filename` varies with the platform's separator and with the Python version.
    name = member.orig_filename.partition("\0")[0]
    if name.isascii() or member.flag_bits & _UTF8_FLAG:
        return name
    raw_name, offset = name.encode("cp437"), 0
    header = struct.pack("<BI", 1, zlib.crc32(raw_name))
    while offset + 4 <= len(member.extra):
        field_id, size = struct.unpack_from("<HH", member.extra, offset)
        field = member.extra[offset + 4 : offset + 4 + size]
        if field_id == _UNICODE_PATH_FIELD and field.startswith(header) and field != header:
            return field.removeprefix(header).decode(errors="replace").partition("\0")[0]
        offset += 4 + size
    return raw_name


def _decode_name(name: bytes) -> str:
    # The format says cp437, but macOS and Linux write UTF-8 without setting the flag.
    with suppress(UnicodeError):
        return name.decode()
    return name.decode("cp437")


def _get_rejection_reason(member: zipfile.ZipInfo) -> str:
    if stat.S_ISLNK(member.external_attr >> 16):
        return SYMLINK_REASON
    if member.flag_bits & _ENCRYPTED_FLAG:
        return "is protected by a password and was not read"
    # zipfile cannot bound the decompressed size for other methods.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is compressed by a method other than Deflate and was not read"
    return ""
