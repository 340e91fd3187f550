"""The data files that a sandbox has received, and their links in a child's working directory.

    private/RANDOM/DIGEST     each file's content, stored once
    private/RANDOM/KEY/PATH   each data set, as a tree of hard links
    active/files/PATH         the current step's data set, moved here by a rename

A child can read only `active`, and can write to none of them.
"""

import contextlib
import os
from collections import Counter
from typing import Any

from sandbox.isolation import scratch
from sandbox.wire import data_sets
from sandbox.wire.protocol import ByteReader

# Beyond this many entries, a directory is linked as a whole and so cannot receive new files.
MAX_LINKED_ENTRIES = 300
# A read updates only an access time that is in the past, which would signal to a later child.
_FILE_TIMES = (2**31 - 1, 0)


class DataStore:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.scratch_directory: str = setup["scratch"]
        self.active_directory = os.path.join(setup["data"], "active")
        self.active_path = os.path.join(self.active_directory, "files")
        # The random name stops a child from testing a guessed digest with stat().
        self.directory = os.path.join(setup["data"], "private", os.urandom(16).hex())
        self.is_confined = setup["mode"] != "none"
        self.digests: dict[str, dict[str, str]] = {}  # key to a mapping from path to digest
        self.layouts: dict[str, dict[str, bool]] = {}  # key to the result of `_plan_layout`
        self.active_key = ""

    def receive_upload(self, read: ByteReader) -> None:
        manifest = data_sets.read_manifest(read)
        try:
            if manifest.should_clear:
                scratch.empty_directory(self.directory)
                self.digests, self.layouts = {}, {}
            os.makedirs(self.directory, exist_ok=True)
            for digest, size in manifest.sizes.items():
                self._receive_file(os.path.join(self.directory, digest), size, read)
            for key, digests in manifest.data_sets.items():
                self._create_tree(key, digests)
        except OSError as error:
            raise SystemExit(
                f"The data files could not be stored: {error.strerror}. "
                "Free some space, or set TMPDIR."
            ) from None

    def _receive_file(self, path: str, size: int, read: ByteReader) -> None:
        with open(path, "wb") as file:
            for offset in range(0, size, data_sets.CHUNK_BYTES):
                file.write(read(min(data_sets.CHUNK_BYTES, size - offset)))
        os.chmod(path, 0o644)
        os.utime(path, _FILE_TIMES)

    def _create_tree(self, key: str, digests: dict[str, str]) -> None:
        self.digests[key] = digests
        self.layouts[key] = _plan_layout(digests)
        if not self.is_confined:
            return
        root = os.path.join(self.directory, key)
        directories = [os.path.join(root, path) for path in ["", *_list_directories(digests)]]
        for directory in directories:
            os.mkdir(directory)
            os.chmod(directory, 0o755)
        for path, digest in digests.items():
            os.link(os.path.join(self.directory, digest), os.path.join(root, path))
        for directory in directories:
            os.utime(directory, _FILE_TIMES)

    def activate_data_set(self, key: str, uid: int = 0) -> None:
        """Replace the data files in the working directory of the child with user id `uid`.

        Files that the child wrote are kept, unless `key` has new content for their path. Raises
        OSError if the child has filled or altered its directory so that this is impossible.
        """
        if key == self.active_key:
            return
        previous_key = self.active_key
        self.deactivate_data_set()
        previous_digests, digests = self.digests.get(previous_key, {}), self.digests[key]
        changed_paths = {
            path
            for path in (digests.keys() | previous_digests.keys() if previous_key else ())
            if digests.get(path) != previous_digests.get(path)
        }
        if not self.is_confined:
            self.active_key = key
            self._copy_files(digests, changed_paths if previous_key else set(digests))
            return
        if uid:
            os.chown(self.active_directory, uid, uid)
        os.rename(os.path.join(self.directory, key), self.active_path)
        self.active_key = key
        previous_layout, layout = self.layouts.get(previous_key, {}), self.layouts[key]
        for path, is_link in previous_layout.items():
            if is_link and not layout.get(path):
                with contextlib.suppress(OSError), self._open_parent(path) as (parent_fd, name):
                    os.readlink(name, dir_fd=parent_fd)  # raises if the child has replaced it
                    os.unlink(name, dir_fd=parent_fd)
        for path, is_link in layout.items():
            if previous_layout.get(path) != is_link or path in changed_paths:
                self._create_entry(path, is_link, uid)

    def deactivate_data_set(self) -> None:
        if self.active_key and self.is_confined:
            os.rename(self.active_path, os.path.join(self.directory, self.active_key))
        self.active_key = ""

    def _create_entry(self, path: str, is_link: bool, uid: int) -> None:
        with self._open_parent(path) as (parent_fd, name):
            if is_link:
                try:
                    os.unlink(name, dir_fd=parent_fd)
                except FileNotFoundError:
                    pass
                except IsADirectoryError:  # created for the previous data set, or by the child
                    os.rename(
                        name, f".{os.urandom(8).hex()}", src_dir_fd=parent_fd, dst_dir_fd=parent_fd
                    )
                os.symlink(os.path.join(self.active_path, path), name, dir_fd=parent_fd)
                return
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, 0o700, dir_fd=parent_fd)
                if uid:
                    os.chown(name, uid, uid, dir_fd=parent_fd, follow_symlinks=False)

    @contextlib.contextmanager
    def _open_parent(self, path: str) -> Any:
        """Follow no symlink: a running child can rename one to the name of a parent directory."""
        *parents, name = path.split("/")
        descriptor = os.open(self.scratch_directory, os.O_PATH)
        try:
            for parent in parents:
                flags = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
                outer_fd, descriptor = descriptor, os.open(parent, flags, dir_fd=descriptor)
                os.close(outer_fd)
            yield descriptor, name
        finally:
            os.close(descriptor)

    def _copy_files(self, digests: dict[str, str], paths: set[str]) -> None:
        """An unconfined child could write through a link, and Windows restricts symlinks."""
        import shutil

        for path in paths:
            target = os.path.join(self.scratch_directory, path)
            if path in digests:
                os.makedirs(os.path.dirname(target), exist_ok=True)
                shutil.copyfile(os.path.join(self.directory, digests[path]), target)
            else:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(target)


def create_directories(data_directory: str) -> None:
    """Call this before the fork server starts, since a Landlock rule needs an existing path."""
    for name in ("active", "private"):
        os.makedirs(os.path.join(data_directory, name), 0o700)
    os.chmod(data_directory, 0o711)


def _list_directories(paths: dict[str, str]) -> list[str]:
    """Return every ancestor directory of `paths`, parents first."""
    directories = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in directories:
            directories.add(path)
    return sorted(directories, key=lambda path: (path.count("/"), path))


def _plan_layout(digests: dict[str, str]) -> dict[str, bool]:
    """Map each entry to create in the working directory, parents first, to whether it is a link."""
    directories = _list_directories(digests)
    paths = [*directories, *digests]
    entry_counts = Counter(path.rpartition("/")[0] for path in paths)
    remaining_count = MAX_LINKED_ENTRIES - entry_counts[""]
    created_directories = {""}
    for directory in directories:
        has_parent = directory.rpartition("/")[0] in created_directories
        if has_parent and entry_counts[directory] <= remaining_count:
            created_directories.add(directory)
            remaining_count -= entry_counts[directory]
    return {
        path: path not in created_directories
        for path in paths
        if path.rpartition("/")[0] in created_directories
    }
