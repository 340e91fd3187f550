"""The input, output and error types of submission processing."""

from typing import Literal

from msgspec import Struct


class Submission(Struct, frozen=True):
    """One attempt: relative POSIX path to contents, exactly as submitted."""

    learner: str
    files: dict[str, bytes]
    notes: tuple[str, ...] = ()  # from collecting the files, such as a link that was not followed
    main_file: str = ""  # the file to grade, when the user named it; otherwise it is selected


class Cell(Struct, frozen=True):
    """Plain Python whose lines are numbered as the learner sees them."""

    label: str  # "residuals.py" or "hw3.ipynb, cell 4"; messages read f"{label}, line {n}"
    source: str
    question: str = ""  # set only if one of the challenge's questions has rules


class DocumentCell(Struct, frozen=True):
    """A cell as the learner wrote it. A script is one cell."""

    label: str  # that of the `Cell`s that are translated from it
    type: Literal["code", "markdown", "script"]
    source: str
    line_offset: int = 0
    id: str = ""
    metadata: bytes = b""  # JSON
    attachments: bytes = b""  # JSON


class Program(Struct, frozen=True):
    """The code to load in a sandbox. A `.py` file is one cell."""

    file: str
    cells: tuple[Cell, ...]
    is_notebook: bool = False  # a notebook's cell that does not parse is skipped; a file's is fatal
    helpers: dict[str, str] = {}  # importable module name to source
    notes: tuple[str, ...] = ()
    skipped_statements: tuple[int, ...] = ()  # top-level statements known to time out
    document: tuple[DocumentCell, ...] = ()  # of `file`, for locating questions


class Include(Struct, frozen=True):
    """A `%run` line. The cells that it loads precede the cell at `cell_index`."""

    cell_index: int
    label: str
    line: int
    arguments: str


class SourceFile(Struct, frozen=True):
    """One file, read as Python."""

    cells: tuple[Cell, ...]
    is_notebook: bool = False
    notes: tuple[str, ...] = ()
    includes: tuple[Include, ...] = ()
    document: tuple[DocumentCell, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(cell.source for cell in self.cells)


class UnusableSubmissionError(Exception):
    """A file was submitted but cannot be run. The message gives the learner the cause."""


class MissingSubmissionError(Exception):
    """No submitted file matches the challenge."""
