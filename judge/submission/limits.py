"""Size limits on a submission. docs/learners.md states the same values."""

from judge.submission.program import UnusableSubmissionError

MAX_FILE_BYTES = 50_000_000  # a notebook with its saved output
MAX_SUBMISSION_BYTES = 100_000_000  # once unpacked
OVERSIZE_BYTES = 200_000_000  # total of the notebooks and zips that are reduced to fit
MAX_FILES = 1_000  # in a submission, excluding ignored files
MAX_ENTRIES = 200_000  # in an archive or a directory, including ignored files
MAX_ZIP_DEPTH = 2  # a submitted zip, and one inside it
MAX_CODE_CHARACTERS = 500_000  # in a file, and in all of its helper modules together
MAX_CELLS = 2_000
MAX_TOTAL_CHARACTERS = 5_000_000  # of code, in all the files that are parsed
MAX_MAGICS = 1_000  # lines of notebook syntax, in all the files that are parsed
MAX_HELPERS = 50
MAX_NOTES = 20  # of one type


class ParseBudget:
    """The remaining characters and magics to parse, shared by all files of one submission."""

    characters = MAX_TOTAL_CHARACTERS
    magics = MAX_MAGICS

    def consume(self, characters: int = 0, magics: int = 0) -> None:
        self.characters -= characters
        self.magics -= magics
        if self.characters < 0:
            raise UnusableSubmissionError(
                f"The files hold over {MAX_TOTAL_CHARACTERS:,} characters of code."
            )
        if self.magics < 0:
            raise UnusableSubmissionError(f"There are over {MAX_MAGICS:,} magics and shell lines.")


def format_size(size: int) -> str:
    return f"{size / 1_000_000:g} MB"


def truncate_notes(notes: list[str]) -> tuple[str, ...]:
    """Return the first `MAX_NOTES` notes, and a count of the omitted ones."""
    if len(notes) <= MAX_NOTES:
        return tuple(notes)
    return (*notes[:MAX_NOTES], f"{len(notes) - MAX_NOTES} more notes like these are left out.")
