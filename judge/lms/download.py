"""Detect the layout of a class's download, and read its attempts in bounded batches."""

import re
from collections.abc import Callable, Iterator, Sequence

from judge.course.model import Attempt, Submitter
from judge.errors import InputError
from judge.lms import plain_directory, text_entry
from judge.lms.layout import DownloadedAttempt, PathTree
from judge.lms.lone_submission import is_lone_submission
from judge.lms.registry import SYSTEMS, get_lms
from judge.lms.sources import DownloadSource
from judge.spec.model import Challenge
from judge.submission import limits
from judge.submission.archives import SYMLINK_REASON, ArchiveError
from judge.submission.collect import FileCollector, unpack_submission
from judge.submission.file_names import is_code
from judge.submission.program import Submission, UnusableSubmissionError
from judge.submission.source import read_source_file
from judge.text import decode_text

AttemptBatch = list[tuple[Submitter, Attempt, dict[str, bytes]]]

_MAX_WRAPPER_DEPTH = 3  # directories around a download that was extracted or zipped again
_MANIFEST_BYTES = 200_000_000
_BATCH_BYTES = 8_000_000  # a batch is held in memory and stored in one transaction
_BATCH_ATTEMPTS = 1_000
_IGNORED_FILE = re.compile(r"index\.html|readme(\.\w+)?", re.IGNORECASE)
_ESCAPING_PATH = re.compile(r"^/|^\w:/|(^|/)\.\.(/|$)")


class Download:
    def __init__(self, source: DownloadSource, challenges: Sequence[Challenge] = ()) -> None:
        """`challenges` are those that the user named, if any."""
        self.source = source
        self.set_challenges(challenges)
        self._root = ""  # the wrapper directories, as a prefix
        rejected_paths = [path for path in source.rejected if not _ESCAPING_PATH.search(path)]
        paths = [*source.directories, *source.sizes, *rejected_paths]
        self.attempts = self._detect_layout(
            PathTree(source.name, paths, self._read_text), challenges
        )
        if not self.attempts:
            raise InputError(
                f"{source.name} contains no submissions. Give an LMS download, or a directory of "
                "<learner>/<file> or <learner>.py."
            )
        self.unassigned_files = self._find_unassigned_files()

    def set_challenges(self, challenges: Sequence[Challenge]) -> None:
        """If every case calls a function, a text entry without a definition is a comment."""
        self._accepts_scripts = not challenges or any(
            case.get_type_keys() for challenge in challenges for case in challenge.spec.cases
        )

    def read_attempt(self, attempt: DownloadedAttempt) -> tuple[Submission, bool]:
        """Return the files that are within the submission limits, and whether any is damaged."""
        collector, sizes, damaged = FileCollector(), {}, False
        collector.notes += attempt.notes
        for name, path in attempt.files.items():
            if reason := self.source.rejected.get(self._root + path):
                collector.reject_file(name, reason)
                damaged |= reason != SYMLINK_REASON
            else:
                sizes[name] = self.source.sizes[self._root + path]

        def read_content(name: str) -> bytes:
            nonlocal damaged
            try:
                return self.source.read(self._root + attempt.files[name], limits.OVERSIZE_BYTES)
            except (ArchiveError, OSError):
                damaged = True
                raise

        collector.add_files(sizes, read_content)
        if attempt.text_entry:
            _add_text_entry(collector, attempt, self._accepts_scripts)
        return collector.build_submission(attempt.submitter.id), damaged

    @property
    def learner_ids(self) -> list[str]:
        return list(dict.fromkeys(attempt.submitter.id for attempt in self.attempts))

    def iter_attempt_batches(
        self,
        challenges_by_assignment: dict[str, tuple[str, ...]],
        get_stored_submitters: Callable[[], dict[str, Submitter]],
    ) -> Iterator[AttemptBatch]:
        """Yield every attempt with its files. `get_stored_submitters` is called at most once."""
        batch: AttemptBatch = []
        batch_bytes = 0
        self._merge_stored_submitters(get_stored_submitters)
        for attempt in self.attempts:
            submission, damaged = self.read_attempt(attempt)
            record = Attempt(
                attempt.submitter.id,
                challenges_by_assignment[attempt.assignment],
                submitted=attempt.submitted,
                flagged_late=attempt.flagged_late,
                prefixes=_select_prefixes(attempt, submission),
                notes=submission.notes,
                damaged=damaged,
            )
            batch.append((attempt.submitter, record, submission.files))
            batch_bytes += sum(map(len, submission.files.values()))
            if batch_bytes > _BATCH_BYTES or len(batch) == _BATCH_ATTEMPTS:
                yield batch
                batch, batch_bytes = [], 0
        if batch:
            yield batch

    def get_warnings(self) -> Iterator[str]:
        submitters = dict.fromkeys(attempt.submitter for attempt in self.attempts)
        for submitter in submitters:
            if submitter.other_names:
                names = ", ".join([submitter.name, *submitter.other_names])
                title = get_lms(submitter.layout).title
                yield (
                    f"The id {submitter.id} has {1 + len(submitter.other_names)} names in {title}: "
                    f"{names}. Their attempts are graded as one learner's."
                )
        if self.source.has_unknown_encoding and any(
            not (label := submitter.id + submitter.name).isascii() or "\\udc" in label
            for submitter in submitters
        ):
            yield (
                f"The file name encoding in {self.source.name} is not UTF-8, so learners' names "
                "may be decoded incorrectly. Give a --roster that lists those names, which "
                "identifies the encoding, or create the zip again with UTF-8 names."
            )

    def _merge_stored_submitters(
        self, get_stored_submitters: Callable[[], dict[str, Submitter]]
    ) -> None:
        merge_submitters = get_lms(self.attempts[0].submitter.layout).merge_submitters
        if merge_submitters is None:
            return
        stored_submitters = get_stored_submitters()
        for attempt in self.attempts:
            stored = stored_submitters.get(attempt.submitter.id)
            if stored and stored.layout == attempt.submitter.layout:
                attempt.submitter = merge_submitters(attempt.submitter, stored)

    def _detect_layout(
        self, tree: PathTree, challenges: Sequence[Challenge]
    ) -> list[DownloadedAttempt]:
        levels = [("", tree)]
        while len(levels) <= _MAX_WRAPPER_DEPTH and (
            directory := _find_wrapper_directory(levels[-1][1])
        ):
            root, outer_tree = levels[-1]
            levels.append((f"{root}{directory}/", outer_tree.get_subtree(directory)))
        for self._root, level in levels:
            for lms in SYSTEMS:
                if attempts := lms.find_attempts(level):
                    return attempts
        # A single directory is a learner's, unless it results from zipping or cloning the class.
        self._root, level = levels[0]
        for root, inner_tree in levels[1:]:
            has_several_entries = (
                not self._root and len(plain_directory.find_attempts(inner_tree)) > 1
            )
            is_class_wrapper = self.source.is_zip and (
                has_several_entries or inner_tree.name == tree.name
            )
            if inner_tree.name.endswith("submissions") or (
                is_class_wrapper and not is_lone_submission(inner_tree, challenges)
            ):
                self._root, level = root, inner_tree
        return plain_directory.find_attempts(level)

    def _find_unassigned_files(self) -> list[str]:
        assigned_paths = {
            self._root + path
            for attempt in self.attempts
            for path in (*attempt.files.values(), *attempt.receipts)
        }
        rejections = [
            f"{path} {reason}"
            for path, reason in self.source.rejected.items()
            if path not in assigned_paths
        ]
        return rejections + [
            path
            for path in self.source.sizes
            if path not in assigned_paths
            and path.startswith(self._root)
            and not _IGNORED_FILE.fullmatch(path.removeprefix(self._root))
        ]

    def _read_text(self, path: str) -> str:
        if reason := self.source.rejected.get(path):
            raise InputError(f"{path!r} {reason}.")
        return decode_text(self.source.read(path, _MANIFEST_BYTES))


def _add_text_entry(
    collector: FileCollector, attempt: DownloadedAttempt, accepts_scripts: bool
) -> None:
    """Add the typed code as a file, unless an uploaded file defines one of the same names."""
    if defined_names := text_entry.find_definitions(attempt.text_entry):
        budget = limits.ParseBudget()
        for path, content in unpack_submission(collector.build_submission("")).files.items():
            if is_code(path) and defined_names & _find_uploaded_definitions(path, content, budget):
                collector.notes.append(f"The text entry was not graded: {path} was uploaded.")
                return
        code = text_entry.extract_code(attempt.text_entry)
        collector.files.setdefault(text_entry.CODE_FILE, code.encode())
    elif (
        accepts_scripts
        and text_entry.is_script(attempt.text_entry)
        and not any(map(is_code, unpack_submission(collector.build_submission("")).files))
    ):
        collector.files[text_entry.CODE_FILE] = text_entry.extract_code(attempt.text_entry).encode()
    elif len(collector.files) == 1 and next(iter(collector.files)).lower().endswith(".html"):
        # As HTML, a comment with no upload would score 0 for its file type.
        collector.files = {text_entry.PROSE_FILE: attempt.text_entry.encode()}
        collector.notes.append("The text entry defines no Python function.")


def _find_uploaded_definitions(path: str, content: bytes, budget: limits.ParseBudget) -> set[str]:
    try:
        budget.consume()
        return text_entry.find_definitions(read_source_file(path, content, budget).text)
    except UnusableSubmissionError:
        return set()


def _select_prefixes(attempt: DownloadedAttempt, submission: Submission) -> dict[str, str]:
    """Return the prefixes of the stored files, and of the first files in any case."""
    return {
        name: prefix
        for index, (name, prefix) in enumerate(attempt.prefixes.items())
        if name in submission.files or index < limits.MAX_FILES
    }


def _find_wrapper_directory(tree: PathTree) -> str:
    """Return the single top-level directory that may contain the class, or an empty string."""
    directories = {path.partition("/")[0] for path in tree.paths if "/" in path}
    if "submitted" in directories:  # an nbgrader course
        return "submitted"
    return (
        directories.pop()
        if len(directories) == 1 and not plain_directory.has_top_level_submissions(tree)
        else ""
    )
