"""Disable individual guards, so that each containment test has a negative control.

The product has no such switch. These patch the starting supervisor and the container's options.
"""

from judge.execution import base
from sandbox.wire import protocol

_PRELUDE = """
import os, sys
sys.path += {paths!r}
from sandbox.isolation import scratch
from sandbox.isolation import confinement
from sandbox.isolation.confinement import Confinement
from sandbox.runtime import preload
from sandbox.supervisor import forked
from sandbox.supervisor.forked import ForkedChildren
from sandbox.wire import protocol
def patch(owner, **attributes):
    for name, value in attributes.items():
        getattr(owner, name)  # fails if the attribute was renamed
        setattr(owner, name, value)
noop = lambda *args: None
{patches}
del sys.path[-len({paths!r}) :]
"""
_REUSE_CHILD = """
start_child = ForkedChildren.start_child
patch(ForkedChildren, start_child=lambda self: self.pid or start_child(self), stop_child=noop)
patch(os, kill=noop)
"""
_EXTEND_TIMEOUTS = """
read_job = protocol.read_job
protocol.read_job = lambda *args: [step._replace(cpu_seconds=20) for step in read_job(*args)]
"""
_RAISE_SIZE_LIMITS = """
patch(forked, MAX_OUTPUT=1 << 20)
run_step = ForkedChildren.run_step
ForkedChildren.run_step = lambda self, step: run_step(
    self, step._replace(max_response_bytes=32 << 20)
)
"""
SUPERVISOR_PATCHES = {
    "files": "patch(Confinement, hide_files=noop, change_user=noop)",
    "filter": "patch(Confinement, filter_system_calls=noop, forbid_processes=noop)",
    "processes": "patch(Confinement, hide_fork_server=noop)",
    "descriptors": "patch(Confinement, close_descriptors=noop); patch(os, fchmod=noop)",
    "peer": (
        "patch(Confinement, hide_peer=lambda self: confinement.syscalls.set_inspectable(True))"
    ),
    "imports": "patch(preload, _hide_packages=noop)",
    "seeds": "patch(preload, _derive_seeds=noop)",
    "fresh child": _REUSE_CHILD,
    "time": _EXTEND_TIMEOUTS,
    "size": _RAISE_SIZE_LIMITS,
    "free space": "patch(scratch, MAX_BYTES=1 << 60)",  # any disk is then too full
    "space": (
        "patch(Confinement, limit_memory=noop); patch(scratch, is_over_quota=noop); "
        "patch(forked, MAX_THREADS=200)"
    ),
}


def disable_guards(apply_patch, guards, api, home):
    """The effect of `apply_patch(object, name, value)` must last while the sandbox starts."""
    build_arguments, build_environment = base.build_supervisor_arguments, base.build_environment

    def build_patched_arguments(code, *args, **kwargs):
        arguments = build_arguments(code, *args, **kwargs)
        patches = "\n".join(SUPERVISOR_PATCHES.get(guard, "") for guard in guards)
        paths = [code, *kwargs.get("path", [])]
        index = arguments.index("-c") + 1
        arguments[index] = _PRELUDE.format(paths=paths, patches=patches) + arguments[index]
        return arguments

    apply_patch(base, "build_supervisor_arguments", build_patched_arguments)
    if "environment" in guards:
        apply_patch(
            base,
            "build_environment",
            lambda scratch_directory: build_environment(scratch_directory) | {"HOST_SECRET": "1"},
        )
    if "size" in guards:
        apply_patch(protocol, "MAX_OUTPUT", 1 << 20)
    if api:
        _disable_container_guards(apply_patch, guards, api, home)


def _disable_container_guards(apply_patch, guards, api, home):
    create_container = api.create_container

    def create_unguarded_container(*args, host_config, **kwargs):
        if "files" in guards:
            host_config["Binds"] = [f"{home}:{home}"]
        if "network" in guards:
            host_config["NetworkMode"], kwargs["network_disabled"] = "host", False
        if "processes" in guards:
            host_config["PidMode"] = "host"
        if "space" in guards:
            host_config["Tmpfs"] = dict.fromkeys(host_config["Tmpfs"], "size=256m,mode=0700")
        return create_container(*args, host_config=host_config, **kwargs)

    apply_patch(api, "create_container", create_unguarded_container)
