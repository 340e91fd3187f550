"""Grade one assignment of a course from a download, or bring several up to date."""

from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from judge.course.model import ClassGrades, RosterMatch, Submitter
from judge.course.roster import Roster
from judge.course.score_changes import collect_scores, find_score_changes
from judge.errors import InputError
from judge.lms import challenge_detection
from judge.lms.download import Download
from judge.lms.grade_sheets import choose_column
from judge.lms.moodle import Worksheet
from judge.lms.policy_warnings import iter_time_warnings
from judge.lms.rosters import match_roster
from judge.lms.sources import open_source
from judge.services import runs
from judge.services.assignment_lookup import select_assignment
from judge.services.course_edits import merge_course_file, read_course_file
from judge.services.courses import Assignment, load_course
from judge.services.downloads import store_attempts
from judge.services.exports import match_sheet_rows, write_assignment_outputs
from judge.services.grade_class import (
    GradeClassListener,
    GradeClassRequest,
    RepairStep,
    grade_outdated_attempts,
    report_run,
)
from judge.services.gradebooks import has_gradebook, open_database, open_existing_database
from judge.services.grading import GradingBackend
from judge.services.stored_rosters import format_ids
from judge.services.submitter_links import (
    link_submitters,
    match_course_roster,
)
from judge.services.term_grades import compute_assignment_grades
from judge.services.worksheet_times import (
    assign_worksheet_times,
    list_single_submitters,
    merge_worksheet_extensions,
)
from judge.spec.strict_yaml import format_unknown_name


def grade_course(
    course_path: Path,
    request: GradeClassRequest,
    grader: GradingBackend,
    listener: GradeClassListener,
) -> list[ClassGrades]:
    """Grade the first of `request.assignments` or, with no source and no name, every assignment.

    Further names select from an nbgrader download. `request.roster_path` is a sheet to fill.
    """
    spec, roster = read_course_file(course_path)
    name = next(iter(request.assignments), None)
    # The site can add an assignment, but a mistyped name must not create a database.
    is_new = not has_gradebook(request.output_directory, request.database_url)
    if is_new and name is not None and name not in spec.assignments:
        raise InputError(
            f"The course has an {format_unknown_name('assignment', name, spec.assignments)}"
        )
    open_function = open_database if request.source else open_existing_database
    with open_function(request.output_directory, request.database_url) as database:
        listener.report_notes(*merge_course_file(database, course_path, spec, roster))
        course = load_course(database)
        if name or request.source or request.roster_path or request.column:
            assignments = [select_assignment(course, name)]
        else:
            assignments = list(course.assignments.values())
        runs_by_name = {
            assignment.name: _update_assignment(assignment, course_path, request, grader, listener)
            for assignment in assignments
        }
        # Slip days depend on other assignments, so all are graded before any is reported.
        course = load_course(database)
        return [
            _report_assignment(
                course.assignments[name],
                run,
                runs_by_name,
                grader if request.repair else None,
                listener,
            )
            for name, run in runs_by_name.items()
        ]


def _update_assignment(
    assignment: Assignment,
    course_path: Path,
    request: GradeClassRequest,
    grader: GradingBackend,
    listener: GradeClassListener,
) -> runs.GradingRun:
    gradebook, challenges = assignment.gradebook, list(assignment.challenges.values())
    run = _build_run(assignment, request)
    sheet = runs.read_run_roster(gradebook, run)
    if column := run.column or assignment.spec.column:
        if sheet:
            choose_column(sheet, challenges, column)
        elif run.column and not assignment.course.roster:
            raise InputError("--column names a column of the roster. Give --roster too.")
    downloaded_ids: Collection[str] = ()
    if request.source:
        downloaded_ids, unassigned_files = _import_source(
            assignment, course_path, request, sheet, listener
        )
        run = replace(run, unassigned_files=unassigned_files)
    submitters = gradebook.get_download_submitters()
    if roster := assignment.course.roster:
        unlinked_ids = [
            submitter.id
            for submitter in submitters
            if submitter.id not in assignment.links.learners
        ]
        link_submitters(
            gradebook.database,
            assignment.name,
            _match_submitters(roster, sheet, submitters),
            [*unlinked_ids, *downloaded_ids],
        )
    if worksheet_roster := sheet or roster:
        _apply_worksheet(assignment, worksheet_roster, submitters, downloaded_ids, listener)
    grade_outdated_attempts(gradebook.get_attempts(), challenges, gradebook, grader, listener)
    return run


def _build_run(assignment: Assignment, request: GradeClassRequest) -> runs.GradingRun:
    """Without a source, an option that is not given keeps its value from the last run."""
    gradebook = assignment.gradebook
    last_run = runs.GradingRun() if request.source else runs.get_last_run(gradebook)
    return runs.GradingRun(
        roster=gradebook.encode_path(request.roster_path)
        if request.roster_path
        else last_run.roster,
        column=request.column or (None if request.roster_path else last_run.column),
        pages=request.pages or last_run.pages,
        feedback_zip=request.feedback_zip or last_run.feedback_zip,
    )


def _import_source(
    assignment: Assignment,
    course_path: Path,
    request: GradeClassRequest,
    sheet: Roster | None,
    listener: GradeClassListener,
) -> tuple[list[str], list[str]]:
    """Return the download's submitter ids and its unassigned files."""
    assert request.source is not None
    course, challenges = assignment.course, list(assignment.challenges.values())
    excluded_paths = [
        *filter(None, (request.output_directory, request.roster_path, course_path)),
        *([course.directory / course.spec.roster] if course.spec.roster else []),
        course.directory / "challenges",
        *(challenge.directory for challenge in challenges),
    ]
    entries = course.roster.entries if course.roster else ()
    with open_source(request.source, excluded_paths, entries) as source:
        download = Download(source, challenges)
        if len(request.assignments) > 1:
            challenge_detection.filter_assignments(download, request.assignments[1:])
        elif any(attempt.assignment == assignment.name != "" for attempt in download.attempts):
            challenge_detection.filter_assignments(download, [assignment.name])
        _reject_site_id_collisions(assignment, download, sheet)
        challenge_names = challenge_detection.map_assignments_to_challenges(download, challenges)
        learners = store_attempts(
            assignment.gradebook, download, challenge_names, request.source, listener.report_notes
        )
        listener.report_notes(*download.get_warnings())
        return learners, download.unassigned_files


def _reject_site_id_collisions(
    assignment: Assignment, download: Download, sheet: Roster | None
) -> None:
    """A download's id for one person must not join another person's attempts from the site."""
    roster = assignment.course.roster
    site_ids = [
        submitter.id
        for submitter in assignment.gradebook.get_submitters(download.learner_ids).values()
        if submitter.layout == "web"
    ]
    if roster and site_ids:
        submitters = {attempt.submitter.id: attempt.submitter for attempt in download.attempts}
        entries = _match_submitters(roster, sheet, list(submitters.values())).entries
        for id in site_ids:
            if id in assignment.course.enrollments and all(
                entry.id != id for entry in entries.get(id, ())
            ):
                raise InputError(
                    f"The download uses the id {id} for {submitters[id].name or 'someone else'}, "
                    f"but {assignment.course.enrollments[id].name or id} has submitted to "
                    f"{assignment.name} on the site under it. Rename those files, or remove them "
                    "and use `judge override`."
                )


def _match_submitters(
    roster: Roster, sheet: Roster | None, submitters: list[Submitter]
) -> RosterMatch:
    """Prefer a match through `sheet`, which can have the LMS's ids when the roster does not."""
    direct_match = match_course_roster(roster, submitters)
    if sheet is None:
        return direct_match
    entries_by_id = {entry.id: entry for entry in roster.entries}
    entries_by_row = {
        row: entries_by_id[id] for id, row in match_sheet_rows(sheet, roster.entries).items()
    }
    entries = dict(direct_match.entries)
    for id, sheet_entries in match_roster(sheet, submitters).entries.items():
        rows = [entry.row for entry in sheet_entries if entry.row in entries_by_row]
        if rows:
            entries[id] = tuple(map(entries_by_row.__getitem__, rows))
    return replace(direct_match, entries=entries)


def _apply_worksheet(
    assignment: Assignment,
    roster: Roster,
    submitters: list[Submitter],
    downloaded_ids: Collection[str],
    listener: GradeClassListener,
) -> None:
    worksheet, gradebook = Worksheet(roster), assignment.gradebook
    if worksheet.column is None and not worksheet.has_extension_data:
        return
    if roster is assignment.course.roster and len(assignment.course.assignments) > 1:
        # Its times and extensions are those of one Moodle assignment, which it does not name.
        listener.report_notes(
            f"The times in {roster.file} are not used. Give each worksheet as --roster."
        )
        return
    roster_match = match_roster(roster, submitters)
    keys_by_row = list_single_submitters(roster_match)
    if course_roster := assignment.course.roster:
        rows = match_sheet_rows(roster, course_roster.entries)
        keys_by_row = {row: learner for learner, row in rows.items()}
    challenge_names = list(assignment.challenges)
    listener.report_notes(
        *merge_worksheet_extensions(gradebook, worksheet, keys_by_row, challenge_names),
        *assign_worksheet_times(
            gradebook, worksheet, roster_match, challenge_names, downloaded_ids
        ),
    )


def _report_assignment(
    assignment: Assignment,
    run: runs.GradingRun,
    graded_names: Collection[str],
    repair_grader: GradingBackend | None,
    listener: GradeClassListener,
) -> ClassGrades:
    def compute_grades() -> ClassGrades:
        unassigned_files = tuple(run.unassigned_files)
        return replace(compute_assignment_grades(assignment), unassigned_files=unassigned_files)

    def rewrite_outputs() -> ClassGrades:
        write_assignment_outputs(assignment, run, explained_grades := compute_grades())
        return explained_grades

    class_grades = compute_grades()
    notes = [
        *iter_time_warnings(class_grades, assignment.load_policy()),
        *write_assignment_outputs(assignment, run, class_grades),
    ]
    slip_days = {
        grade.learner: grade.slip_days_used for grade in class_grades.grades if grade.slip_days_used
    }
    changes = slip_days.items() ^ runs.get_last_run(assignment.gradebook).slip_days.items()
    if learners := {learner for learner, _ in changes} & assignment.course.enrollments.keys():
        for other in assignment.course.assignments.values():
            if other.name not in graded_names:
                notes += _rewrite_outdated_outputs(other, learners)
    repairs = RepairStep(repair_grader, rewrite_outputs) if repair_grader else None
    reported_run = replace(run, slip_days=slip_days)
    return report_run(assignment.gradebook, reported_run, class_grades, notes, listener, repairs)


def _rewrite_outdated_outputs(assignment: Assignment, learners: Collection[str]) -> list[str]:
    """Update another assignment's files if the slip days of `learners` changed their scores."""
    run = runs.get_last_run(assignment.gradebook)
    scores = collect_scores(compute_assignment_grades(assignment, learners, summary=True))
    changes = find_score_changes(run.scores, scores)
    if not changes:
        return []
    names = format_ids(sorted({change.learner for change in changes}))
    try:
        notes = write_assignment_outputs(assignment, run, compute_assignment_grades(assignment))
    except InputError as error:
        notes = [f"Its files were not updated: {error}"]
    return [f"Slip days changed the score of {names} in {assignment.name}.", *notes]
