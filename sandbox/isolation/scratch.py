"""The scratch directory, a child's only writable path: its quota, and cleanup between children."""

import contextlib
import os
import stat

MAX_BYTES = 64 << 20
MAX_FILE_BYTES = 32 << 20
MAX_ENTRIES = 2000


def is_over_quota(directory: str, pid: int) -> bool:
    """Also True if `directory` cannot be measured, such as when its paths are too long to open."""
    total_bytes, entry_count, pending_directories = (
        _measure_unlinked_files(directory, pid),
        0,
        [directory],
    )
    while pending_directories and total_bytes <= MAX_BYTES:
        try:
            for entry in os.scandir(pending_directories.pop()):
                entry_count += 1
                if entry_count > MAX_ENTRIES:
                    return True
                if entry.is_dir(follow_symlinks=False):
                    pending_directories.append(entry.path)
                else:
                    total_bytes += entry.stat(follow_symlinks=False).st_size
        except (FileNotFoundError, NotADirectoryError):  # the child removed or replaced it
            continue
        except OSError:
            return True
    return total_bytes > MAX_BYTES


def _measure_unlinked_files(directory: str, pid: int) -> int:
    """Return the size in bytes of the unlinked files that are still open or mapped.

    In a container these cannot be seen, and the size of its tmpfs bounds them instead.
    """
    sizes: dict[int, int] = {}
    with contextlib.suppress(OSError):
        # Through the newest thread: once the first has ended, /proc shows nothing under its id.
        thread_path = f"/proc/{pid}/task/" + os.listdir(f"/proc/{pid}/task")[-1]
        with open(f"{thread_path}/maps", "rb") as maps:  # as text, a name could end a line
            mappings, encoded_directory = maps.read(), os.fsencode(directory)
        if encoded_directory in mappings:
            sizes = {
                int(line.split()[4]): MAX_FILE_BYTES
                for line in mappings.split(b"\n")
                if encoded_directory in line and line.endswith(b"(deleted)")
            }
        for entry in os.scandir(f"{thread_path}/fd"):
            with contextlib.suppress(FileNotFoundError):
                file_status = entry.stat()
                if stat.S_ISREG(file_status.st_mode) and not file_status.st_nlink:
                    sizes[file_status.st_ino] = file_status.st_size
    return sum(sizes.values())


def require_free_space(directory: str) -> None:
    """On a full disk a child's temporary files would fail, which would lower the score."""
    filesystem = os.statvfs(directory)
    if filesystem.f_blocks and filesystem.f_bavail * filesystem.f_frsize < MAX_BYTES:
        raise SystemExit("The disk for temporary files is full. Free some space, or set TMPDIR.")


def empty_directory(directory: str) -> None:
    """Remove all entries, at any depth or mode, by moving nested entries up to `directory`."""
    while entries := list(os.scandir(directory)):
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                os.unlink(entry.path)
                continue
            os.chmod(entry.path, 0o700)
            for child_entry in list(os.scandir(entry.path)):
                if child_entry.is_dir(follow_symlinks=False):
                    os.chmod(child_entry.path, 0o700)
                os.rename(child_entry.path, os.path.join(directory, os.urandom(16).hex()))
            os.rmdir(entry.path)
    os.utime(directory, (0, 0))  # its timestamps would leak the last child's activity


def restrict_shared_directories() -> None:
    """In a container, remove world write permission from every other directory."""
    with open("/proc/self/mounts") as mounts:
        mount_points = [line.split()[1] for line in mounts]
    for directory in filter(os.path.isdir, [*mount_points, "/tmp", "/var/tmp", "/run/lock"]):
        if (
            os.stat(directory).st_mode & stat.S_IWOTH
            and not os.statvfs(directory).f_flag & os.ST_RDONLY
        ):
            os.chmod(directory, 0o700)
    with contextlib.suppress(OSError):  # a rootless engine bind-mounts the host's device
        os.chmod("/dev/zero", 0o644)  # mapped for writing, it is memory that no rlimit counts
