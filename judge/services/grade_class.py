"""Grade a class: import its submissions, update outdated results and write the outputs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from judge.comparison.display import format_count
from judge.course.enrollments import build_enrollments
from judge.course.model import Attempt, ClassGrades
from judge.course.policy import Policy, read_policy
from judge.course.roster import Roster
from judge.course.score_changes import (
    SCORE_CHANGES_FILE,
    ScoreChange,
    collect_scores,
    find_score_changes,
)
from judge.errors import InputError
from judge.files import write_atomically
from judge.lms import challenge_detection
from judge.lms.download import Download
from judge.lms.grade_sheets import choose_column
from judge.lms.moodle import Worksheet
from judge.lms.policy_warnings import iter_policy_warnings
from judge.lms.rosters import read_roster
from judge.lms.sources import open_source
from judge.reports.grades_csv import render_score_changes_csv
from judge.services import runs
from judge.services.courses import has_course_file
from judge.services.downloads import store_attempts
from judge.services.exports import write_run_outputs
from judge.services.gradebooks import has_gradebook, open_database, open_existing_database
from judge.services.grading import GradingBackend, find_outdated_results, grade_pending
from judge.services.policies import adopt_policy, load_policy
from judge.services.repairs import find_pending_repairs, store_repairs
from judge.services.stored_rosters import check_run_roster
from judge.services.worksheet_times import (
    assign_worksheet_times,
    list_single_submitters,
    merge_worksheet_extensions,
)
from judge.spec.model import Challenge
from judge.storage.database import Database
from judge.storage.gradebook import Gradebook

# Imported while the sandboxes start. Imported later, they would leave all but one CPU idle.
_PRELOADED_MODULES = ["judge.feedback.numeric", "judge.reports.outputs", "judge.reports.pages"]


class GradeClassRequest(NamedTuple):
    challenges: list[Challenge]  # empty: detect them, or use the last run's
    source: Path | None  # None: everyone in the gradebook
    output_directory: Path
    roster_path: Path | None
    column: str | None
    policy_path: Path | None
    assignments: tuple[str, ...]
    pages: bool
    feedback_zip: bool
    database_url: str | None = None
    repair: bool = True

    @property
    def challenge_names(self) -> list[str]:
        return [challenge.name for challenge in self.challenges]


class GradeClassListener(Protocol):
    """Receives a run's events as they occur."""

    def report_notes(self, *notes: str) -> None: ...

    @property
    def includes_repairs(self) -> bool:
        """Whether `report_grades` shows the repairs, and so has to wait for them."""

    def track_progress(
        self, result_count: int, label: str = "Grading"
    ) -> AbstractContextManager[Callable[[], None]]:
        """The context's value is called once for each result."""

    def report_grades(self, class_grades: ClassGrades, score_changes: list[ScoreChange]) -> None:
        """Called before the run is saved, so that unreported changes are reported next time."""


def grade_class(
    request: GradeClassRequest, grader: GradingBackend, listener: GradeClassListener
) -> ClassGrades:
    policy_path = request.policy_path
    policy = read_policy(policy_path.read_bytes(), str(policy_path)) if policy_path else None
    with ExitStack() as stack:
        if request.source:
            roster = _load_roster(request)
            entries = roster.entries if roster else ()
            source = stack.enter_context(
                open_source(request.source, _list_excluded_paths(request), entries)
            )
            download = Download(source, request.challenges)
            request = _resolve_challenges(request, download, grader, listener)
            _check_column(request, roster)
            challenges_by_assignment = challenge_detection.map_assignments_to_challenges(
                download, request.challenges
            )
            database = open_database(request.output_directory, request.database_url)
            gradebook = _get_single_gradebook(stack.enter_context(database))
            roster = _check_roster(gradebook, roster)
            _apply_policy(gradebook, request, policy, listener)
            learners = store_attempts(
                gradebook, download, challenges_by_assignment, request.source, listener.report_notes
            )
            run = runs.GradingRun(learners=learners, unassigned_files=download.unassigned_files)
            listener.report_notes(*download.get_warnings())
            del download
        else:
            database = open_existing_database(request.output_directory, request.database_url)
            gradebook = _get_single_gradebook(stack.enter_context(database))
            request = _apply_last_run_defaults(request, gradebook)
            roster = _check_roster(gradebook, _load_roster(request))
            _check_column(request, roster)
            _apply_policy(gradebook, request, policy, listener)
            learners = runs.find_other_learners(gradebook, request.challenge_names, ())
            run = runs.GradingRun(learners=learners)
        run = _complete_run(run, request, gradebook, roster, listener)
        if roster and run.roster_match:
            worksheet, names = Worksheet(roster), request.challenge_names
            keys_by_row = list_single_submitters(run.roster_match)
            downloaded_ids = set(learners if request.source else ())
            listener.report_notes(
                *merge_worksheet_extensions(gradebook, worksheet, keys_by_row, names),
                *assign_worksheet_times(
                    gradebook, worksheet, run.roster_match, names, downloaded_ids
                ),
            )
        attempts = runs.get_learner_attempts(gradebook, run.learners or ())
        grade_outdated_attempts(attempts, request.challenges, gradebook, grader, listener)
        return _finish_run(run, request, gradebook, roster, grader, listener)


def _get_single_gradebook(database: Database) -> Gradebook:
    gradebook = database.get_gradebook()
    if has_course_file(database) and not gradebook.get_attempts():
        raise InputError(
            f"{database.location} holds a course. Give its --course, or another --out."
        )
    return gradebook


def _check_roster(gradebook: Gradebook, roster: Roster | None) -> Roster | None:
    """Return `roster` with the site's edits. Raise InputError if it is another class's."""
    roster = runs.resolve_class_roster(gradebook, roster)
    if roster is None:
        return None
    last_match = runs.get_last_run(gradebook).roster_match
    entry_groups = (*last_match.entries.values(), last_match.missing) if last_match else ()
    check_run_roster(gradebook, roster, [entry for entries in entry_groups for entry in entries])
    return roster


def _list_excluded_paths(request: GradeClassRequest) -> list[Path]:
    """Return the paths that are not submissions, even if the source directory contains them."""
    paths = [request.output_directory, request.roster_path, request.policy_path, Path("challenges")]
    return [*filter(None, paths), *(challenge.directory for challenge in request.challenges)]


def _resolve_challenges(
    request: GradeClassRequest,
    download: Download,
    grader: GradingBackend,
    listener: GradeClassListener,
) -> GradeClassRequest:
    if request.assignments:
        challenge_detection.filter_assignments(download, request.assignments)
    if request.challenges:
        return request
    challenges, omitted_challenges = challenge_detection.detect_challenges(download)
    if not has_gradebook(request.output_directory, request.database_url):
        grader.warm_up(challenges[0])
    if omitted_challenges:
        names = ", ".join(challenge.name for challenge in omitted_challenges)
        listener.report_notes(f"Omitted for too few submissions: {names}. Choose with -c.")
    return request._replace(challenges=challenges)


def _apply_last_run_defaults(request: GradeClassRequest, gradebook: Gradebook) -> GradeClassRequest:
    last_run = runs.get_last_run(gradebook)
    request = request._replace(
        challenges=request.challenges or runs.load_gradebook_challenges(gradebook),
        pages=request.pages or last_run.pages,
        feedback_zip=request.feedback_zip or last_run.feedback_zip,
    )
    if request.roster_path or not last_run.roster:
        return request
    return request._replace(
        roster_path=gradebook.resolve_path(last_run.roster),
        column=request.column or last_run.column,
    )


def _load_roster(request: GradeClassRequest) -> Roster | None:
    """Called before grading, so that an invalid roster fails early."""
    if request.roster_path is None:
        if request.column:
            raise InputError("--column names a column of the roster. Give --roster too.")
        return None
    return read_roster(request.roster_path)


def _check_column(request: GradeClassRequest, roster: Roster | None) -> None:
    if roster and request.column:
        choose_column(roster, request.challenges, request.column)


def _apply_policy(
    gradebook: Gradebook,
    request: GradeClassRequest,
    file_policy: Policy | None,
    listener: GradeClassListener,
) -> None:
    listener.report_notes(*adopt_policy(gradebook, request.challenge_names, file_policy))
    stored_policy = gradebook.get_policy()
    if file_policy is None and stored_policy != Policy():
        listener.report_notes(
            "Using the policy stored in the gradebook. Give --policy to change it."
        )
    elif file_policy not in (None, stored_policy):
        listener.report_notes(
            f"Using {request.policy_path} with the changes made on the site or in Moodle."
        )


def _complete_run(
    run: runs.GradingRun,
    request: GradeClassRequest,
    gradebook: Gradebook,
    roster: Roster | None,
    listener: GradeClassListener,
) -> runs.GradingRun:
    """Add the request's options and the roster's other submitters to `run`."""
    run = replace(
        run,
        challenges={
            challenge.name: gradebook.encode_path(challenge.directory)
            for challenge in request.challenges
        },
        roster=gradebook.encode_path(request.roster_path) if request.roster_path else None,
        column=request.column,
        pages=request.pages,
        feedback_zip=request.feedback_zip,
    )
    if roster:
        run = runs.apply_roster(run, gradebook, roster)
    if omitted_learners := runs.find_other_learners(gradebook, run.challenges, run.learners or ()):
        listener.report_notes(
            f"The gradebook also holds {len(omitted_learners)} who are not in this source, and "
            "are omitted. `judge grade` without SOURCE reports everyone."
        )
    return run


def grade_outdated_attempts(
    attempts: Sequence[Attempt],
    challenges: Sequence[Challenge],
    gradebook: Gradebook,
    grader: GradingBackend,
    listener: GradeClassListener,
) -> None:
    pending_results = find_outdated_results(gradebook, grader, challenges, attempts)
    if not pending_results:
        listener.report_notes("Nothing has changed, so nothing was run.")
        return
    grader.warm_up(pending_results[0].challenge)
    for module_name in _PRELOADED_MODULES:
        import_module(module_name)
    with listener.track_progress(len(pending_results)) as advance_progress:
        grade_pending(gradebook, grader, pending_results, advance_progress)


def _finish_run(
    run: runs.GradingRun,
    request: GradeClassRequest,
    gradebook: Gradebook,
    roster: Roster | None,
    grader: GradingBackend,
    listener: GradeClassListener,
) -> ClassGrades:
    class_grades = run.compute_class_grades(gradebook, request.challenges)
    submitters = gradebook.get_submitters()
    enrollments = build_enrollments(
        [submitters[learner] for learner in run.learners or ()], run.roster_match
    )
    notes = [
        *iter_policy_warnings(class_grades, load_policy(gradebook), enrollments),
        *write_run_outputs(gradebook, run, class_grades, roster),
    ]

    def rewrite_outputs() -> ClassGrades:
        explained_grades = run.compute_class_grades(gradebook, request.challenges)
        write_run_outputs(gradebook, run, explained_grades, roster)
        return explained_grades

    repairs = RepairStep(grader, rewrite_outputs) if request.repair else None
    return report_run(gradebook, run, class_grades, notes, listener, repairs)


class RepairStep(NamedTuple):
    grader: GradingBackend
    rewrite_outputs: Callable[[], ClassGrades]  # returns the grades with their repairs


def report_run(
    gradebook: Gradebook,
    run: runs.GradingRun,
    class_grades: ClassGrades,
    notes: Sequence[str],
    listener: GradeClassListener,
    repairs: RepairStep | None,
) -> ClassGrades:
    """Report the grades, whose files are already written, and search for repairs."""
    if repairs and listener.includes_repairs:
        class_grades = _add_repairs(gradebook, class_grades, repairs, listener)
    _report_scores(gradebook, run, class_grades, notes, listener)
    if repairs and not listener.includes_repairs:
        class_grades = _add_repairs(gradebook, class_grades, repairs, listener)
    return class_grades


def _add_repairs(
    gradebook: Gradebook,
    class_grades: ClassGrades,
    repairs: RepairStep,
    listener: GradeClassListener,
) -> ClassGrades:
    if not (pending_repairs := find_pending_repairs(class_grades)):
        return class_grades
    with listener.track_progress(len(pending_repairs), "Finding repairs") as advance_progress:
        store_repairs(gradebook, repairs.grader, pending_repairs, advance_progress)
    class_grades = repairs.rewrite_outputs()
    failures = [result for result in class_grades.results if result.status == "failed"]
    if repair_count := sum(result.repair is not None for result in failures):
        listener.report_notes(
            f"Found a repair for {repair_count} of {format_count(len(failures), 'failed result')}. "
            "See report.html."
        )
    return class_grades


def _report_scores(
    gradebook: Gradebook,
    run: runs.GradingRun,
    class_grades: ClassGrades,
    notes: Sequence[str],
    listener: GradeClassListener,
) -> None:
    """Report the grades and the scores that changed since the last run, then save `run`."""
    previous_scores, scores = runs.get_last_run(gradebook).scores, collect_scores(class_grades)
    score_changes = find_score_changes(previous_scores, scores)
    if score_changes:
        write_atomically(
            runs.get_output_directory(gradebook) / SCORE_CHANGES_FILE,
            render_score_changes_csv(score_changes),
        )
    listener.report_grades(class_grades, score_changes)
    listener.report_notes(*notes)
    replace(run, scores=previous_scores | scores).save_to(gradebook)
