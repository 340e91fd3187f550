"""The few Linux calls that the standard library lacks."""

import ctypes
import os
import signal
from typing import Any

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_SECCOMP_MODE_FILTER = 2
_CAPABILITY_VERSION_3 = 0x20080522

_fork = ctypes.PyDLL(None, use_errno=True).fork  # PyDLL: the child starts out holding the GIL
_prctl = _libc.prctl
_prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]


def _check_result(result: int, name: str) -> int:
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{name}: {os.strerror(error_number)}")
    return result


def invoke_syscall(syscall_number: int, *args: Any) -> int:
    c_arguments = [
        ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in (syscall_number, *args)
    ]
    return _check_result(_libc.syscall(*c_arguments), f"system call {syscall_number}")


def fork_process() -> int:
    """Fork a process that has one thread, without the hooks that `os.fork` runs in the child.

    They reset unheld locks and reseed `random`, which must stay deterministic, and the pages
    that they copy cost a tenth of a submission's time.
    """
    return _check_result(_fork(), "fork")


def die_with_parent() -> None:
    _check_result(_prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0), "prctl")


def set_inspectable(is_inspectable: bool) -> None:
    """Set whether other processes of the same user may access this one through /proc."""
    _check_result(_prctl(_PR_SET_DUMPABLE, is_inspectable, 0, 0, 0), "prctl")


def forbid_new_privileges() -> None:
    _check_result(_prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl")


def drop_capabilities() -> None:
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    _check_result(_libc.capset(header, (ctypes.c_uint32 * 6)()), "capset")


class SeccompFilter(ctypes.Structure):
    """A seccomp program, ready to load."""

    _fields_ = (("instructions", ctypes.c_ushort), ("code", ctypes.c_char_p))

    def __init__(self, code: bytes) -> None:
        super().__init__(len(code) // 8, code)

    def install_filter(self) -> None:
        address = ctypes.addressof(self)
        _check_result(_prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, address, 0, 0), "seccomp")
