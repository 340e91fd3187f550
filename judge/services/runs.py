"""The stored record of the last `judge grade` run, from which later commands take the class."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from judge.course.model import Attempt, ClassGrades, RosterMatch
from judge.course.roster import Roster
from judge.course.score_changes import ScoresByLearner
from judge.errors import InputError
from judge.lms.rosters import match_roster, read_roster
from judge.services.grades import compute_class_grades
from judge.services.stored_rosters import apply_site_edits, load_roster
from judge.spec.catalog import find_challenge
from judge.spec.model import Challenge
from judge.storage.gradebook import Gradebook
from judge.storage.records import DEFAULT_ASSIGNMENT


class GradingRun(
    Struct,
    frozen=True,
    kw_only=True,
    rename={"unassigned_files": "strays", "roster_match": "join", "scores": "points"},
):
    challenges: dict[str, str] = {}  # name to directory; paths are from `Gradebook.encode_path`
    learners: list[str] | None = None  # None: every submitter in the gradebook
    unassigned_files: list[str] = []
    roster: str | None = None
    roster_match: RosterMatch | None = None
    column: str | None = None
    pages: bool = False
    feedback_zip: bool = False
    scores: ScoresByLearner = {}  # as last reported; a killed run leaves them unchanged
    slip_days: dict[str, int] = {}  # as last reported, by learner

    def save_to(self, gradebook: Gradebook) -> None:
        gradebook.set_setting("run", self)

    def compute_class_grades(
        self, gradebook: Gradebook, challenges: Sequence[Challenge]
    ) -> ClassGrades:
        return compute_class_grades(
            gradebook, challenges, self.roster_match, self.learners, self.unassigned_files
        )


def get_last_run(gradebook: Gradebook) -> GradingRun:
    return gradebook.get_setting("run", GradingRun, GradingRun())


def get_output_directory(gradebook: Gradebook) -> Path:
    """Each assignment of a course has a subdirectory."""
    return gradebook.database.directory / gradebook.name


def read_run_roster(gradebook: Gradebook, run: GradingRun) -> Roster | None:
    """In a course, the run's roster is only a sheet to fill."""
    roster = read_roster(gradebook.resolve_path(run.roster)) if run.roster else None
    return (
        resolve_class_roster(gradebook, roster) if gradebook.name == DEFAULT_ASSIGNMENT else roster
    )


def resolve_class_roster(gradebook: Gradebook, roster: Roster | None) -> Roster | None:
    """Apply the site's edits to `roster`. If it is None, section dates need the site's roster."""
    if roster:
        return apply_site_edits(gradebook.database, roster)
    return load_roster(gradebook.database) if gradebook.get_policy().sections else None


def load_gradebook_challenges(gradebook: Gradebook) -> list[Challenge]:
    """Load the last run's challenges, or else the attempts'. A moved one is found by name."""
    if directories := get_last_run(gradebook).challenges:
        paths = {name: gradebook.resolve_path(text) for name, text in directories.items()}
        return [find_challenge(path if path.is_dir() else name) for name, path in paths.items()]
    names = {name: None for attempt in gradebook.get_attempts() for name in attempt.challenges}
    if not names:
        raise InputError(f"{gradebook.database.location} holds no attempts yet.")
    return list(map(find_challenge, names))


def get_learner_attempts(gradebook: Gradebook, learners: Collection[str]) -> list[Attempt]:
    learner_ids = set(learners)
    return [attempt for attempt in gradebook.get_attempts() if attempt.learner in learner_ids]


def find_other_learners(
    gradebook: Gradebook, challenge_names: Collection[str], excluded_learners: Collection[str]
) -> list[str]:
    """Return the ids with an attempt at any of `challenge_names`, except `excluded_learners`."""
    excluded_ids, names = set(excluded_learners), set(challenge_names)
    learners = (
        attempt.learner
        for attempt in gradebook.get_attempts()
        if attempt.learner not in excluded_ids and not names.isdisjoint(attempt.challenges)
    )
    return list(dict.fromkeys(learners))


def apply_roster(run: GradingRun, gradebook: Gradebook, roster: Roster) -> GradingRun:
    """Match the run to `roster`, adding its members' submissions from other sources.

    Those are earlier downloads and the site. One that would make a match ambiguous is omitted.
    """
    submitters = gradebook.get_submitters()

    def match_learners(learner_ids: Sequence[str]) -> RosterMatch:
        return match_roster(roster, [submitters[learner] for learner in learner_ids])

    learners = list(submitters) if run.learners is None else run.learners
    roster_match = match_learners(learners)
    if other_learners := find_other_learners(gradebook, run.challenges, learners):
        combined_entries = match_learners(other_learners + learners).entries
        conflicting_rows = {
            entry.row
            for learner, entries in roster_match.entries.items()
            if learner not in combined_entries
            for entry in entries
        }
        added_learners = [
            learner
            for learner in other_learners
            if learner in combined_entries
            and conflicting_rows.isdisjoint(entry.row for entry in combined_entries[learner])
        ]
        # The run's own learners stay last, because the last one determines the class's layout.
        learners = added_learners + learners
        roster_match = match_learners(learners)
    return replace(run, learners=learners, roster_match=roster_match)
