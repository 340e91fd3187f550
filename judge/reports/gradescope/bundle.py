"""The autograder zip. It includes the judge's source, so no package of that name is fetched."""

import stat
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from judge import DISTRIBUTION_NAME, cache
from judge.errors import InputError
from judge.files import replace_atomically
from judge.grading.versions import require_packages
from judge.reports.gradescope import results
from judge.spec.model import Challenge

_SCRIPTS = ("setup.sh", "run_autograder")


def write_bundle(challenges: Sequence[Challenge], path: Path) -> None:
    files = _list_bundle_files(challenges)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            replace_atomically(path) as temporary_path,
            zipfile.ZipFile(temporary_path, "w") as archive,
        ):
            for name, data in files:
                entry = zipfile.ZipInfo(name)
                entry.create_system = 3  # Unix, so that file modes apply on any build platform
                entry.external_attr = (stat.S_IFREG | (0o755 if name in _SCRIPTS else 0o644)) << 16
                archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _list_bundle_files(challenges: Sequence[Challenge]) -> Iterator[tuple[str, bytes | str]]:
    for name in _SCRIPTS:  # text mode normalises the CRLF of a Windows checkout
        yield name, Path(__file__).with_name(name).read_text("utf-8")
    yield "python-version", f"{sys.version_info.major}.{sys.version_info.minor}\n"
    yield "requirements.txt", "".join(f"{line}\n" for line in _list_requirements(challenges))
    yield "ungraded.json", results.UNGRADED_JSON
    yield "challenges.txt", "".join(f"{challenge.name}\n" for challenge in challenges)
    for challenge in challenges:
        prefix = f"challenge/{challenge.name}"  # the directory name is the default `name`
        data_paths = {file.path for file in challenge.data_files}
        for name in sorted(data_paths):
            yield f"{prefix}/{name}", (challenge.directory / name).read_bytes()
        for name, data in challenge.files.items():
            if name not in data_paths:
                yield f"{prefix}/{name}", data
    for package in ("judge", "sandbox"):
        for source in sorted((cache.ROOT / package).rglob("*.py")):
            yield f"lib/{source.relative_to(cache.ROOT).as_posix()}", source.read_bytes()


def _list_requirements(challenges: Sequence[Challenge]) -> list[str]:
    """List the judge's and the challenge's Linux requirements, pinned to installed versions."""
    lines = {}
    for requirement in map(Requirement, metadata.requires(DISTRIBUTION_NAME) or []):
        if not requirement.marker or requirement.marker.evaluate(
            {"sys_platform": "linux", "extra": ""}
        ):
            lines[requirement.name] = f"{requirement.name}{requirement.specifier}"
            with suppress(metadata.PackageNotFoundError):
                lines[requirement.name] = (
                    f"{requirement.name}=={metadata.version(requirement.name)}"
                )
    for challenge in challenges:
        for name, version in require_packages(challenge).versions.items():
            if name != "python":
                lines[name] = f"{name}=={version}"
    return sorted(lines.values())
