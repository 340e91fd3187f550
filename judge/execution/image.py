"""Find or create the image for a set of packages. Its tag is a digest of its inputs."""

import contextlib
import os
import platform
import re
import sys
import textwrap
import threading
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from judge import cache
from judge.errors import InputError, SandboxError
from judge.execution.engine import LABEL, translate_engine_errors
from judge.execution.packages import Packages
from judge.execution.progress import print_status, report_progress
from judge.text import escape_control_characters

SUPERVISOR_DIRECTORY = "/opt/supervisor"  # contains sandbox/
_REPOSITORY = "judge-sandbox"
_PURPOSE_LABEL = f"{LABEL}.purpose"
_RETENTION_SECONDS = 30 * 86400  # for images whose installation may have been removed
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_PODMAN_REGISTRY = re.compile(r"^(docker\.io/library|localhost)/")  # prefixed to local names
_BUILD_STEP = re.compile(r"step \d+/\d+", re.IGNORECASE)
_ANSI_COLOR = re.compile(r"\x1b\[\d*m")  # Docker colors a step's stderr
_BUILD_OUTPUT_LINES = 8
_image_creation_lock = threading.Lock()


class Image(NamedTuple):
    name: str
    python: list[str]
    path: list[str]


def ensure_image(api: Any, packages: Packages, base_image: str | None) -> Image:
    with _image_creation_lock, translate_engine_errors("prepare the sandbox's image"):
        purpose = compute_purpose_label(base_image or packages.declared)
        if base_image:
            return _build_image(api, get_custom_image_id(api, base_image), "", purpose)
        if image := _assemble_image(api, packages, purpose):
            return image
        versions = dict(packages.versions)
        python_version = versions.pop("python").rpartition(".")[0]
        # A package index has no local versions, such as the "+cpu" of "2.5.1+cpu".
        pinned_requirements = [
            f"{name}=={version.partition('+')[0]}" for name, version in versions.items()
        ]
        return _build_image(
            api,
            f"python:{python_version}-slim",
            " ".join([*pinned_requirements, "pyseccomp"]),
            purpose,
        )


def compute_purpose_label(base_image_or_packages: str | tuple[str, ...]) -> str:
    """Return the label under which a new image replaces this installation's older one."""
    return cache.compute_digest(sys.prefix, base_image_or_packages)


def get_custom_image_id(api: Any, name: str) -> str:
    from docker.errors import ImageNotFound

    try:
        image_info = api.inspect_image(name)
    except ImageNotFound:
        raise InputError(f"Docker has no image {name!r}. Build or pull it first.") from None
    if (image_info.get("Config") or {}).get("Volumes"):
        raise InputError(f"The image {name!r} has a VOLUME, where submissions could leave files.")
    return str(image_info["Id"])


def _compute_tag(*build_inputs: Any) -> str:
    directory = cache.ROOT / "sandbox"
    paths = [directory / "Dockerfile", *sorted(directory.rglob("*.py"), key=Path.as_posix)]
    sandbox_sources = [path.read_bytes() for path in paths]
    return cache.compute_digest(sandbox_sources, build_inputs)


def _has_image(api: Any, name: str) -> bool:
    from docker.errors import ImageNotFound

    try:
        return bool(api.inspect_image(name))
    except ImageNotFound:
        return False


def _assemble_image(api: Any, packages: Packages, purpose: str) -> Image | None:
    """Assemble an image from this interpreter. Return None if the engine cannot run it."""
    python = os.path.realpath(sys.executable)
    tag = _compute_tag(python, sys.version, packages.versions, packages.paths)
    image = Image(f"{_REPOSITORY}:{tag}", [python, "-S"], packages.directories)
    if _has_image(api, image.name):
        return image
    if sys.platform != "linux" or api.version()["Arch"] != _ARCHITECTURES.get(platform.machine()):
        return None
    from judge.execution.root_filesystem import build_root_filesystem

    with (
        report_progress("Assembling the sandbox image. Later runs reuse it."),
        build_root_filesystem(python, packages, SUPERVISOR_DIRECTORY) as archive,
    ):
        # Podman reads one label from each instruction, and ignores a separate `tag` parameter.
        changes = [f"LABEL {LABEL}=image", f"LABEL {_PURPOSE_LABEL}={purpose}"]
        response = api.import_image_from_data(archive, image.name, changes=changes)
        if not _has_image(api, image.name):
            raise SandboxError(f"Docker could not import the sandbox's image: {response}")
    _remove_outdated_images(api, image, purpose)
    return image


def _build_image(api: Any, base_image: str, requirements: str, purpose: str) -> Image:
    image = Image(f"{_REPOSITORY}:{_compute_tag(base_image, requirements)}", ["python3"], [])
    if _has_image(api, image.name):
        return image
    with report_progress(f"Building the sandbox image from {base_image}. Later runs reuse it."):
        events = api.build(
            path=str(cache.ROOT / "sandbox"),
            tag=image.name,
            buildargs={"BASE": base_image, "REQUIREMENTS": requirements, "PURPOSE": purpose},
            network_mode=None if requirements else "none",
            rm=True,
            forcerm=True,
            decode=True,
        )
        error = _read_build_events(events)
        _remove_outdated_images(api, image, purpose)
        if error:
            raise SandboxError(f"Docker could not build the sandbox's image: {error}")
    return image


def _read_build_events(events: Iterable[dict[str, Any]]) -> str:
    """Print each step. Return "", or the build's error and the failed step's last output lines."""
    errors: list[str] = []
    output_lines: deque[str] = deque(maxlen=_BUILD_OUTPUT_LINES)
    for event in events:
        if "error" in event:
            errors.append(event["error"].strip())
        for line in _ANSI_COLOR.sub("", event.get("stream", "")).splitlines():
            if _BUILD_STEP.match(line):
                print_status("  " + textwrap.shorten(line, 76, placeholder=" ..."))
                output_lines.clear()
            elif line.strip():
                output_lines.append(escape_control_characters(line))
    return "\n".join([*errors, *output_lines]) if errors else ""


def _remove_outdated_images(api: Any, new_image: Image, purpose: str) -> None:
    """Remove replaced and expired images, unless in use. They are recreated on demand."""
    for image_info in api.images(filters={"label": _PURPOSE_LABEL}):
        # Labels are inherited, so an image from another repository belongs to the user.
        names = [name for name in image_info["RepoTags"] or [] if name != "<none>:<none>"]
        names = [_PODMAN_REGISTRY.sub("", name) for name in names]
        is_managed = all(
            name.startswith(f"{_REPOSITORY}:") and name != new_image.name for name in names
        )
        is_replaced = image_info["Labels"][_PURPOSE_LABEL] == purpose
        if is_managed and (is_replaced or image_info["Created"] < time.time() - _RETENTION_SECONDS):
            with contextlib.suppress(SandboxError), translate_engine_errors("remove an image"):
                api.remove_image(image_info["Id"])
