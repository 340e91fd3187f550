"""Redirect a test's reads, since the submission can replace any file in the working directory.

A test's own files are read from memory, and data files from their read-only originals.
"""

import builtins
import io
import os
from collections.abc import Callable, Mapping
from typing import Any

from numpy.lib import _datasource


def install_overlay(
    files: Mapping[str, bytes], data_directory: str, may_read_copy: Callable[[str], bool]
) -> None:
    """`may_read_copy(path)` decides whether a data file that the submission replaced is read."""
    real_open, real_stat, working_directory = io.open, os.stat, os.getcwd()

    def get_relative_path(path: Any) -> str:
        if not isinstance(path, str | os.PathLike):
            return ""
        return os.path.relpath(os.fsdecode(path) or ".", working_directory).replace(os.sep, "/")

    def select_data_path(file: Any, path: str) -> Any:
        original = os.path.join(data_directory, path)
        if not data_directory or path.startswith("../") or not os.path.isfile(original):
            return file
        is_replaced = os.path.realpath(file) != os.path.realpath(original)
        return file if is_replaced and may_read_copy(path) else original

    def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if "r" not in mode or "+" in mode or not (path := get_relative_path(file)):
            return real_open(file, mode, *args, **kwargs)
        if path not in files:
            return real_open(select_data_path(file, path), mode, *args, **kwargs)
        if "b" in mode:
            return io.BytesIO(files[path])
        kwargs.pop("buffering", None)
        return io.TextIOWrapper(io.BytesIO(files[path]), *args[1:4], **kwargs)

    def stat_file(path: Any, **kwargs: Any) -> os.stat_result:
        if (content := files.get(get_relative_path(path))) is None:
            return real_stat(path, **kwargs)
        return os.stat_result((0o100444, 0, 0, 1, 0, 0, len(content), 0, 0, 0))

    vars(builtins)["open"] = vars(io)["open"] = open_file
    vars(os)["stat"] = stat_file
    vars(_datasource)["_file_openers"]._file_openers[None] = open_file  # `numpy.loadtxt` uses it
