"""Select a challenge's data files for a step, and upload them once to each sandbox."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from judge import cache
from judge.errors import SandboxError
from sandbox.wire import data_sets
from sandbox.wire.data_sets import DataFile, DataSet, Manifest
from sandbox.wire.protocol import Step

if TYPE_CHECKING:  # a sandbox starts before the spec package is imported
    from judge.spec.model import Challenge

_MAX_CACHED_DATA_SETS = 256
_data_set_cache: dict[object, DataSet] = {}


def get_data_set(
    challenge: "Challenge",
    *,
    is_hidden: bool = False,
    replacements: Mapping[str, str] | None = None,
) -> DataSet | None:
    """Return the value for `Step.data`, which is None if `challenge` has no data files.

    `is_hidden` adds the hidden files. `replacements` is a case's `inject_data`.
    """
    if not challenge.data_files:
        return None
    key = challenge.directory, challenge.digest, is_hidden, *(replacements or {}).items()
    if not (data_set := _data_set_cache.get(key)):
        if len(_data_set_cache) >= _MAX_CACHED_DATA_SETS:
            _data_set_cache.clear()
        files = {file.path: file for file in challenge.data_files}
        selected_files = {
            path: file
            for path, file in files.items()
            if not file.is_replacement and (is_hidden or not file.hidden)
        }
        selected_files |= {path: files[source] for path, source in (replacements or {}).items()}
        data_set = _data_set_cache[key] = build_data_set(
            DataFile(path, file.digest, file.size, str(challenge.directory / file.path))
            for path, file in selected_files.items()
        )
    return data_set


def build_data_set(files: Iterable[DataFile]) -> DataSet:
    sorted_files = tuple(sorted(files))
    return DataSet(cache.compute_digest([file[:2] for file in sorted_files]), sorted_files)


def build_data_file(path: str, content: bytes) -> DataFile:
    return DataFile(path, hashlib.sha256(content).hexdigest(), len(content), content)


class Uploader:
    """Records what one sandbox has stored."""

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}  # by digest
        self._entry_counts: dict[str, int] = {}  # by data set key

    def iter_upload(self, steps: Sequence[Step]) -> Iterator[bytes]:
        """Yield the bytes that must follow the job with `steps`."""
        required_sets = {step.data.key: step.data for step in steps if step.data}
        if not required_sets:
            return
        should_clear = False
        files = self._record_data_sets(required_sets.values())
        if self._is_over_capacity():
            should_clear, self._sizes, self._entry_counts = True, {}, {}
            files = self._record_data_sets(required_sets.values())
        if self._is_over_capacity():
            limit = data_sets.MAX_STORED_BYTES >> 20
            raise SandboxError(f"The data files of one submission exceed {limit} MB.")
        new_sets, new_files = files
        sizes = {digest: file.size for digest, file in new_files.items()}
        yield data_sets.pack_manifest(Manifest(should_clear, sizes, new_sets))
        for file in new_files.values():
            yield from _iter_content(file)

    def _record_data_sets(
        self, required_sets: Iterable[DataSet]
    ) -> tuple[dict[str, dict[str, str]], dict[str, DataFile]]:
        """Return the data sets and the files, by digest, that were not recorded yet."""
        new_sets, new_files = {}, {}
        for key, files in required_sets:
            if key not in self._entry_counts:
                self._entry_counts[key] = len(files)
                new_sets[key] = {file.path: file.digest for file in files}
                for file in files:
                    if file.digest not in self._sizes:
                        self._sizes[file.digest], new_files[file.digest] = file.size, file
        return new_sets, new_files

    def _is_over_capacity(self) -> bool:
        return (
            sum(self._entry_counts.values()) > data_sets.MAX_STORED_ENTRIES
            or sum(self._sizes.values()) + data_sets.BLOCK_BYTES * len(self._sizes)
            > data_sets.MAX_STORED_BYTES
        )


def _iter_content(file: DataFile) -> Iterator[bytes]:
    if isinstance(file.source, bytes):
        yield file.source
        return
    digest, remaining_bytes = hashlib.sha256(), file.size
    try:
        with open(file.source, "rb") as stream:
            while chunk := stream.read(min(remaining_bytes, data_sets.CHUNK_BYTES)):
                digest.update(chunk)
                remaining_bytes -= len(chunk)
                if not remaining_bytes and digest.hexdigest() != file.digest:
                    break  # without its last chunk, the supervisor never starts the job
                yield chunk
    except OSError as error:
        raise SandboxError(f"A data file could not be read: {error.strerror}.") from error
    if digest.hexdigest() != file.digest:
        raise SandboxError("A data file changed after the challenge was loaded.")
