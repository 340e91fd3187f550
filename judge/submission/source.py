"""Decode one file as Python source, or raise an error that names its actual type."""

import re

from judge.submission import limits
from judge.submission.magics import MagicTranslator
from judge.submission.notebooks import read_notebook_cells
from judge.submission.program import DocumentCell, SourceFile, UnusableSubmissionError
from judge.text import decode_text

_SIGNATURES = {
    b"%PDF-": "a PDF document",
    b"\xd0\xcf\x11\xe0": "a Word or other Office document",
    b"{\\rtf": "a rich text (RTF) document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"Rar!\x1a": "a RAR archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x1f\x8b": "a gzip archive",
    b"PK\x03\x04": "a zip archive that was not opened",
}
_SIGNATURE_PREFIXES = tuple(_SIGNATURES)
_ZIP_MEMBER_SIGNATURES = {b"word/document": "a Word document", b"xl/workbook": "an Excel workbook"}
_HTML_PREFIX = re.compile(r"\s*+<(?:!doctype|html)", re.IGNORECASE)
_NOTEBOOK_PREFIX = re.compile(r'\s*+\{\s*+"(?:cells|metadata|nbformat|nbformat_minor)"')


def read_source_file(
    path: str, data: bytes, budget: limits.ParseBudget, requires_code: bool = True
) -> SourceFile:
    """Detect the format from `data`, not the extension, so a renamed notebook is recognised."""
    text = _decode_source(path, data)
    translator = MagicTranslator(path, budget)
    is_notebook = bool(_NOTEBOOK_PREFIX.match(text)) or (
        text.startswith("{") and path.lower().endswith(".ipynb")
    )
    if is_notebook:
        document = read_notebook_cells(path, text)
        code_cells = [cell for cell in document if cell.type == "code" and cell.source.strip()]
        if not code_cells and requires_code:
            raise UnusableSubmissionError(f"{path} is a notebook with no code in it.")
        for cell in code_cells:
            translator.add_cell(cell.label, cell.source)
    elif document := translator.add_marimo(text):
        is_notebook = True
    else:
        translator.add_script(text)
        document = [DocumentCell(path, "script", text)]
    notes = limits.truncate_notes(translator.notes)
    return SourceFile(
        tuple(translator.cells), is_notebook, notes, tuple(translator.includes), tuple(document)
    )


def _decode_source(path: str, data: bytes) -> str:
    if len(data) > limits.MAX_FILE_BYTES:
        raise UnusableSubmissionError(
            f"{path} is larger than {limits.format_size(limits.MAX_FILE_BYTES)}."
        )
    if data.startswith(_SIGNATURE_PREFIXES):
        file_types = [
            file_type
            for signature, file_type in _ZIP_MEMBER_SIGNATURES.items()
            if signature in data
        ]
        file_types += [
            file_type for signature, file_type in _SIGNATURES.items() if data.startswith(signature)
        ]
        raise _build_file_type_error(path, file_types[0])
    text = decode_text(data)
    if not text or text.isspace():
        raise UnusableSubmissionError(f"{path} is empty. Save the file and submit it again.")
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise _build_file_type_error(path, f"a binary file (line {line_number} has a NUL byte)")
    if _HTML_PREFIX.match(text):
        raise _build_file_type_error(path, "a web page (HTML)")
    return text


def _build_file_type_error(path: str, file_type: str) -> UnusableSubmissionError:
    return UnusableSubmissionError(
        f"{path} is {file_type}, not Python. Submit the .py or .ipynb file itself."
    )
