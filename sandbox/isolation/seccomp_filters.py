"""The seccomp filters. A denied call returns an error; it never kills.

The fork server loads the long allow-list once and every child inherits it. A child adds only a
short filter that denies the fork server's extra calls, because load time grows with the rule count.
"""

import errno
import fcntl
import os
import resource
import stat
from typing import Any

from sandbox.isolation.imports import import_with_stub

_CLONE_FILES, _CLONE_THREAD = 0x400, 0x10000
_MAP_SHARED, _MAP_ANONYMOUS = 0x1, 0x20

# Omitted, so denied: exec, sockets, memfd, System V and POSIX IPC, locks, links, changes of mode,
# owner, times and attributes, signals, ptrace, io_uring, keyrings, mounts and any newer call.
_ALLOWED_SYSCALLS = """
    read write readv writev pread64 pwrite64 lseek close dup dup2 dup3 pipe pipe2 sendfile
    open openat stat lstat fstat newfstatat statx access faccessat faccessat2 statfs fstatfs
    readlink readlinkat getdents64 getcwd chdir fchdir ftruncate
    rmdir unlink unlinkat rename renameat renameat2
    munmap mremap mprotect madvise brk futex set_robust_list rseq clone exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack
    restart_syscall pause alarm setitimer getitimer nanosleep clock_nanosleep sched_yield
    poll ppoll select pselect6 clock_gettime clock_getres gettimeofday time times getrusage
    getpid gettid getppid getuid geteuid getgid getegid getrandom getrlimit sched_getaffinity
    uname sysinfo getcpu
"""
_FORK_SERVER_SYSCALLS = "recvmsg sendto waitid wait4 setgroups setresgid setresuid prctl"
_LIBRARIES = {"seccomp": "libseccomp.so.2"}
_FCNTL_COMMANDS = "F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL"


def _export_bpf(seccomp: Any, rules: Any) -> bytes:
    rules.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.ERRNO(errno.EPERM))
    read_fd, write_fd = os.pipe()
    with open(read_fd, "rb") as source:
        with open(write_fd, "wb") as sink:
            rules.export_bpf(sink)
        return source.read()


def compile_filters() -> tuple[bytes, bytes]:
    """Return the fork server's filter and the child's, as BPF."""
    # The binding finds its libraries by running ldconfig, which is slow and absent from the image.
    seccomp = import_with_stub("pyseccomp", "ctypes.util", find_library=_LIBRARIES.get)
    deny_action = seccomp.ERRNO(errno.EPERM)

    shared_filter = seccomp.SyscallFilter(deny_action)
    for name in (_ALLOWED_SYSCALLS + _FORK_SERVER_SYSCALLS).split():
        shared_filter.add_rule(seccomp.ALLOW, name)
    for name in _FCNTL_COMMANDS.split():  # not locks, leases, pipe sizes or signals to an owner
        shared_filter.add_rule(
            seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, getattr(fcntl, name))
        )
    # SQLite needs this call to succeed. It takes no lock, so nothing reaches another process.
    shared_filter.add_rule(seccomp.ERRNO(0), "fcntl", seccomp.Arg(1, seccomp.EQ, fcntl.F_SETLK))
    # A child may read its own limits and lower RLIMIT_AS. At RLIMIT_CPU the kernel would send
    # SIGKILL, which the supervisor treats as a sandbox failure.
    is_own_process = seccomp.Arg(0, seccomp.EQ, 0)
    shared_filter.add_rule(
        seccomp.ALLOW, "prlimit64", is_own_process, seccomp.Arg(2, seccomp.EQ, 0)
    )
    is_memory_limit = seccomp.Arg(1, seccomp.EQ, resource.RLIMIT_AS)
    shared_filter.add_rule(seccomp.ALLOW, "prlimit64", is_own_process, is_memory_limit)
    # Shared anonymous memory stays allocated while one page of it is mapped, so no limit counts it.
    for flag in (_MAP_SHARED, _MAP_ANONYMOUS):
        shared_filter.add_rule(seccomp.ALLOW, "mmap", seccomp.Arg(3, seccomp.MASKED_EQ, flag, 0))
    # The supervisor must be able to list every directory, possibly with only the owner's rights.
    for name, mode_index in (("mkdir", 1), ("mkdirat", 2)):
        has_owner_access = seccomp.Arg(mode_index, seccomp.MASKED_EQ, stat.S_IRWXU, stat.S_IRWXU)
        shared_filter.add_rule(seccomp.ALLOW, name, has_owner_access)
    shared_filter.add_rule(
        seccomp.ERRNO(0), "umask"
    )  # succeeds and does nothing, for the same reason
    for name in ("fsync", "fdatasync"):  # succeed at once: waiting for a disk uses no CPU time
        shared_filter.add_rule(seccomp.ERRNO(0), name)
    # These errors make the C library and Python fall back on calls that are allowed.
    shared_filter.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    shared_filter.add_rule(seccomp.ERRNO(errno.ENOTTY), "ioctl")

    child_filter = seccomp.SyscallFilter(seccomp.ALLOW)
    for name in _FORK_SERVER_SYSCALLS.split():
        child_filter.add_rule(deny_action, name)
    for flag in (_CLONE_THREAD, _CLONE_FILES):  # only threads, and none with files of its own
        child_filter.add_rule(deny_action, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, flag, 0))
    return _export_bpf(seccomp, shared_filter), _export_bpf(seccomp, child_filter)
