"""The confinement steps, in order. If one fails the sandbox exits; nothing runs partly confined.

Files are isolated in one of two modes. In a container (`uid`) the supervisor is root and each child
becomes a user who owns only the scratch directory. On the host (`landlock`) a child keeps the uid
of the judge, without capabilities, and Landlock denies access to that user's files.
"""

import os
import resource
import threading
from typing import Any

from sandbox.isolation import landlock, scratch, syscalls
from sandbox.isolation.seccomp_filters import compile_filters

MAX_DESCRIPTORS = 64
THREAD_STACK_BYTES = 2 << 20
# A peer shares the child's uid, and so its files. Access through /proc needs the same gid as well.
PEER_GID = 19_999


class Confinement:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup
        shared_program, child_program = compile_filters()
        self.shared_filter, self.child_filter = (
            syscalls.SeccompFilter(shared_program),
            syscalls.SeccompFilter(child_program),
        )
        with open("/proc/self/statm") as statm:
            self.inherited_bytes = int(statm.read().split()[0]) * resource.getpagesize()

    def confine_fork_server(self) -> None:
        """Apply the restrictions that every child inherits."""
        syscalls.forbid_new_privileges()
        self.limit_resources()
        if self.setup["mode"] == "landlock":
            self.hide_files()
            self.drop_capabilities()
            self.hide_fork_server()
        self.filter_system_calls()

    def confine_child(self, uid: int, inherited_fds: list[int], is_peer: bool) -> None:
        self.close_descriptors(inherited_fds)
        if self.setup["mode"] == "uid":
            self.change_user(uid, PEER_GID if is_peer else uid)
        else:
            syscalls.set_inspectable(True)  # the supervisor measures the files that it holds open
        if is_peer:
            self.hide_peer()
        syscalls.die_with_parent()  # after the change of user, which would clear it
        self.forbid_processes()

    def limit_resources(self) -> None:
        _set_rlimit(resource.RLIMIT_NOFILE, MAX_DESCRIPTORS)  # and so the memory held in pipes
        _set_rlimit(resource.RLIMIT_FSIZE, scratch.MAX_FILE_BYTES)
        try:
            _set_rlimit(resource.RLIMIT_SIGPENDING, 64)
        except ValueError:  # how Python reports EPERM, which gVisor returns for this resource
            _print_warning(
                "This container runtime rejects RLIMIT_SIGPENDING. "
                "The seccomp filter still refuses every call that queues a signal."
            )
        # Podman rejects the tmpfs option nr_inodes, and gVisor ignores it.
        if self.setup["mode"] == "uid" and not _has_inode_limit(self.setup["scratch"]):
            _print_warning(
                "This container runtime does not support nr_inodes. "
                f"The limit of {scratch.MAX_ENTRIES} temporary files is enforced by polling."
            )
        # Stacks count as memory. By default their size follows the host's `ulimit -s`.
        threading.stack_size(THREAD_STACK_BYTES)
        # The kernel reads 1 as "no core dump", even where dumps are piped to a crash reporter.
        _set_rlimit(resource.RLIMIT_CORE, 1)

    def hide_files(self) -> None:
        landlock.restrict_file_access(
            [*self.setup["readable"], os.path.join(self.setup["data"], "active")],
            self.setup["secrets"],
            self.setup["scratch"],
        )

    def drop_capabilities(self) -> None:
        syscalls.drop_capabilities()

    def hide_fork_server(self) -> None:
        """Landlock does not stop a child from opening the fork server's descriptors in /proc."""
        syscalls.set_inspectable(False)

    def hide_peer(self) -> None:
        """Stop the submission's child from opening the peer's memory or descriptors in /proc."""
        syscalls.set_inspectable(False)

    def filter_system_calls(self) -> None:
        self.shared_filter.install_filter()

    def close_descriptors(self, inherited_fds: list[int]) -> None:
        """Close all but the child's own pipes, in particular the supervisor's control socket."""
        for descriptor in inherited_fds:
            os.close(descriptor)

    def change_user(self, uid: int, gid: int) -> None:
        """Leaving root also drops every capability."""
        os.setgroups([])
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid)

    def forbid_processes(self) -> None:
        self.child_filter.install_filter()

    def limit_memory(self, max_added_bytes: int) -> None:
        _set_rlimit(resource.RLIMIT_AS, self.inherited_bytes + max_added_bytes)


def _has_inode_limit(directory: str) -> bool:
    return 0 < os.statvfs(directory).f_files <= scratch.MAX_ENTRIES


def _print_warning(message: str) -> None:
    """Report a limit that the kernel does not enforce. The host relays it from a container."""
    os.write(2, f"Sandbox warning: {message}\n".encode())


def _set_rlimit(resource_id: int, value: int) -> None:
    hard_limit = resource.getrlimit(resource_id)[1]
    value = value if hard_limit == resource.RLIM_INFINITY else min(value, hard_limit)
    resource.setrlimit(resource_id, (value, value))
