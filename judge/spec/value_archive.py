"""The data file in which a handout stores large values exactly: a zip of wire-encoded members."""

import io
from typing import Any

from sandbox.wire import codec

ARCHIVE_FILE = "data/values.zip"
MAX_VALUE_BYTES = 256 * 2**20


def is_archive_reference(reference: Any) -> bool:
    """Whether the text of a `!file` tag names a member of the archive."""
    return str(reference).startswith(f"{ARCHIVE_FILE}#")


def build_archive(members: dict[str, bytes]) -> bytes:
    import zipfile

    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, encoded in members.items():  # ZipInfo's fixed date keeps the output reproducible
            archive.writestr(zipfile.ZipInfo(name), encoded, zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def read_member(data: bytes, name: str) -> Any:
    import zipfile
    import zlib

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, archive.open(name) as member:
            encoded = member.read(MAX_VALUE_BYTES + 1)
        if len(encoded) > MAX_VALUE_BYTES:
            raise ValueError(f"the value is over {MAX_VALUE_BYTES // 2**20} MB")
        return codec.decode(encoded)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError) as error:
        raise ValueError(f"{ARCHIVE_FILE} is corrupt: {error}") from None
