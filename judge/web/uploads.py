"""Extract a submission's files from a request: the uploads, or else the editor's text."""

import re
from pathlib import PureWindowsPath

from flask import abort, request

from judge.spec.model import Challenge
from judge.submission.archives import Archive, ArchiveError
from judge.submission.file_names import is_zip
from judge.submission.program import MissingSubmissionError, Submission, UnusableSubmissionError
from judge.submission.selection import build_program
from judge.text import escape_control_characters
from judge.web.guards import MAX_CODE_LENGTH, MAX_REQUEST_BYTES

MAX_FILES = 10
_CODE_SUFFIXES = (".py", ".ipynb", ".py.txt")
_MODULE_PATH = re.compile(r"(\w{1,60}/){1,5}\w{1,60}\.py")


def get_editor_text() -> str:
    code = request.form.get("code", "").replace("\r\n", "\n")
    if len(code) > MAX_CODE_LENGTH:
        abort(413, f"The editor accepts at most {MAX_CODE_LENGTH:,} characters.")
    return code


def get_submitted_files(challenge: Challenge) -> dict[str, bytes]:
    if files := read_uploads():
        check_files(files, challenge)
        return files
    if not get_editor_text().strip():
        abort(400, "There is no code yet. Write some, or select a file.")
    return {challenge.spec.file: get_editor_text().encode()}


def read_uploads() -> dict[str, bytes]:
    uploads = [upload for upload in request.files.getlist("files") if upload.filename]
    if len(uploads) > MAX_FILES:
        abort(413, f"Select at most {MAX_FILES} files.")
    files = {_sanitize_filename(upload.filename or ""): upload.read() for upload in uploads}
    if len(files) == 1 and is_zip(name := next(iter(files))):
        return _read_archive(name, files[name])
    for filename, content in files.items():
        if not filename.lower().endswith(_CODE_SUFFIXES):
            abort(400, f"{filename} is not a .py file or a notebook (.ipynb).")
        if not content and len(files) == 1:
            abort(400, f"{filename} is empty. Save it, then select it again.")
    return files


def _read_archive(name: str, content: bytes) -> dict[str, bytes]:
    """Return the code in a zip, such as Otter's export. Its other members are not stored."""
    try:
        with Archive(content, name) as archive:
            paths = [path for path in archive.sizes if path.lower().endswith(_CODE_SUFFIXES)]
            if not 0 < len(paths) <= MAX_FILES:
                abort(400, f"{name} must contain 1 to {MAX_FILES} .py files or notebooks.")
            if sum(archive.sizes[path] for path in paths) > MAX_REQUEST_BYTES:
                abort(413)
            return {escape_control_characters(path): archive.read(path) for path in paths}
    except ArchiveError as error:
        abort(400, f"{error} Nothing was submitted.")


def check_files(files: dict[str, bytes], challenge: Challenge) -> None:
    """Reject a missing or unusable file here, before it uses an attempt or replaces a score."""
    try:
        build_program(Submission("", files), challenge)
    except UnusableSubmissionError as error:
        abort(400, f"{error} Nothing was submitted.")
    except MissingSubmissionError as error:
        abort(400, f"{error} Is it the right file? Nothing was submitted.")


def _sanitize_filename(client_filename: str) -> str:
    if request.blueprint == "api" and _MODULE_PATH.fullmatch(client_filename):
        return client_filename  # `judge submit` sends an imported package with its directory
    # PureWindowsPath splits on both forward slashes and backslashes.
    return escape_control_characters(PureWindowsPath(client_filename).name)[-120:]
