"""Read the cells of a Jupyter or Colab notebook, without decoding outputs or metadata."""

import re
from typing import Any, TypeVar

import msgspec

from judge.submission import limits
from judge.submission.program import DocumentCell, UnusableSubmissionError
from judge.text import decode_text

# Notebooks hold these in their outputs, though strict JSON forbids them.
_INVALID_JSON_TOKEN = re.compile(
    r"""
      (?:NaN|-?Infinity)(?=,?\n)  # outside any string, since none holds a raw line end
    | \\ud(?<!\\\\ud)(?:[89ab]\w\w(?!\\ud[c-f]) | (?<!\\ud[89ab]\w\w\\ud)[c-f]\w\w)  # surrogate
    """,
    re.VERBOSE,
)


_Notebook = TypeVar("_Notebook")
_NULL = msgspec.Raw(b"null")
_MAX_METADATA_BYTES = 10_000


class _JupyterCell(msgspec.Struct, gc=False, omit_defaults=True):
    cell_type: str
    source: str | list[str] | None = None
    id: Any = None
    metadata: msgspec.Raw = _NULL
    attachments: msgspec.Raw = _NULL


class _JupyterNotebook(msgspec.Struct):
    cells: list[_JupyterCell]


def decode_notebook_json(path: str, text: str, notebook_type: type[_Notebook]) -> _Notebook:
    """Decode the fields that `notebook_type` declares, or raise UnusableSubmissionError."""
    try:
        return _decode_notebook(text, notebook_type)
    except msgspec.ValidationError as error:
        raise UnusableSubmissionError(f"{path} is not a notebook in format 4: {error}.") from None
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise UnusableSubmissionError(
            f"{path} is a truncated or damaged notebook. Save it again and submit the whole file."
        ) from None


def read_notebook_cells(path: str, text: str) -> list[DocumentCell]:
    """Labels count cells of every type from 1. A raw cell is read as Markdown."""
    cells = decode_notebook_json(path, text, _JupyterNotebook).cells
    if len(cells) > limits.MAX_CELLS:
        raise UnusableSubmissionError(f"{path} has more than {limits.MAX_CELLS:,} cells.")
    document = []
    for cell_number, cell in enumerate(cells, 1):
        source = "".join(cell.source) if isinstance(cell.source, list) else cell.source
        document.append(
            DocumentCell(
                f"{path}, cell {cell_number}",
                "code" if cell.cell_type == "code" else "markdown",
                (source or "").replace("\r\n", "\n").replace("\r", "\n"),
                id=cell.id if isinstance(cell.id, str) else "",
                metadata=bytes(cell.metadata),
                attachments=bytes(cell.attachments),
            )
        )
    return document


def strip_outputs(data: bytes) -> bytes:
    """Remove outputs and attachments. Raises ValueError or RecursionError if `data` is invalid."""
    try:  # strict UTF-8 JSON needs no decoded copy of a large file
        notebook = msgspec.json.decode(data, type=_JupyterNotebook)
    except ValueError:
        notebook = _decode_notebook(decode_text(data), _JupyterNotebook)
    for cell in notebook.cells:
        cell.attachments = _NULL
        if len(cell.metadata) > _MAX_METADATA_BYTES:  # Colab stores uploads and widgets there
            cell.metadata = _NULL
    return msgspec.json.encode(notebook)


def _decode_notebook(text: str, notebook_type: type[_Notebook]) -> _Notebook:
    try:
        return msgspec.json.decode(text, type=notebook_type)
    except msgspec.DecodeError:
        return msgspec.json.decode(_INVALID_JSON_TOKEN.sub("null", text), type=notebook_type)
