"""Builders for the file types that learners submit."""

import io
import json
import zipfile

from judge.submission.program import Submission

SPEC = """
format: 1
file: mean_error.py
function: mean_error
arguments: {observed: array, predicted: array}
limits: {time: 0.25s}
cases:
  - {name: small, args: [[3, 5], [1, 1]], expect: 3}
  - {name: longer, args: [[1, 2, 3], [2, 2, 5]], expect: -1, hidden: true}
"""
CORRECT_SOURCE = """import numpy as np
def mean_error(observed, predicted):
    return np.mean(observed - predicted)
"""
INCORRECT_SOURCE = CORRECT_SOURCE.replace("observed - predicted", "observed + predicted")


def build_file_submission(files):
    encoded_files = {
        name: data.encode() if isinstance(data, str) else data for name, data in files.items()
    }
    return Submission("ada", encoded_files)


def build_jupyter_notebook(*sources, outputs=()):
    """A notebook as Jupyter saves it. Its first cell is Markdown, so code starts at cell 2."""
    cells = [{"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# Homework"]}]
    for source in sources:
        cell = {"cell_type": "code", "execution_count": 1, "id": "copied", "metadata": {}}
        cells.append({**cell, "outputs": outputs, "source": source.splitlines(keepends=True)})
        outputs = ()
    metadata = {"kernelspec": {"name": "ada-private-env", "language": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def build_colab_notebook(*sources):
    """A notebook as Colab saves it: on one line, and with the cells last."""
    cells = [{"cell_type": "markdown", "source": "# Homework", "metadata": {"id": "x"}}]
    cells += [{"cell_type": "code", "source": source, "outputs": []} for source in sources]
    metadata = {"colab": {"provenance": []}, "kernelspec": {"name": "python3"}}
    return json.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": metadata, "cells": cells})


def build_zip(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def build_symlink_member(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o120777 << 16
    return member


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
