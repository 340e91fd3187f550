"""Adopt a policy file, edit the stored policy, and keep both within one assignment."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from judge.course.merge import merge_documents
from judge.course.policy import Policy, PolicyError, ResolvedPolicy
from judge.errors import InputError
from judge.services.runs import get_last_run
from judge.storage.accounts import PRACTICE_ACCOUNT, has_site_data
from judge.storage.gradebook import Gradebook

WORKSHEET_EXTENSIONS_SETTING = "worksheet extensions"  # as last read from Moodle
_POLICY_FILE_SETTING = "web policy file"  # the last file adopted by any command
_CHALLENGES_SETTING = "assignment challenges"


def load_policy(gradebook: Gradebook) -> ResolvedPolicy:
    return ResolvedPolicy(gradebook.get_policy())


def update_policy(gradebook: Gradebook, edit: Callable[[Policy], Policy], author: str = "") -> None:
    """Atomically replace the policy with `edit(policy)`. Raise InputError if that is invalid."""
    with gradebook.transaction():
        gradebook.set_policy(edit(gradebook.get_policy()), author)


def adopt_policy(
    gradebook: Gradebook, challenge_names: Collection[str], file_policy: Policy | None
) -> list[str]:
    """Bind the gradebook to `challenge_names`, and merge `file_policy` with the site's edits.

    Return notes for the instructor.
    """
    notes: list[str] = []
    with gradebook.transaction():
        check_same_assignment(gradebook, challenge_names, file_policy is not None)
        previous_names = _get_assignment_challenges(gradebook)
        is_new_assignment = _is_other_assignment(previous_names, challenge_names)
        if is_new_assignment and _has_scores(gradebook, previous_names):
            raise _build_other_assignment_error(gradebook, "grades", previous_names)
        if file_policy is not None:
            ResolvedPolicy(file_policy).check_challenges(list(challenge_names))
            policy = file_policy
            if not is_new_assignment:
                policy, notes = _merge_site_edits(gradebook, file_policy)
            gradebook.set_policy(policy)
            gradebook.set_setting(_POLICY_FILE_SETTING, file_policy)
        names = {*challenge_names, *(() if is_new_assignment else previous_names)}
        gradebook.set_setting(_CHALLENGES_SETTING, sorted(names))
    return notes


def check_same_assignment(
    gradebook: Gradebook, challenge_names: Collection[str], has_new_policy: bool
) -> None:
    """Raise InputError if the challenges would inherit another assignment's policy or totals."""
    previous_names = _get_assignment_challenges(gradebook)
    if not _is_other_assignment(previous_names, challenge_names):
        return
    if gradebook.get_policy() != Policy() and not has_new_policy:
        raise _build_other_assignment_error(gradebook, "policy", previous_names)
    if any(not entry.challenge for entry in gradebook.get_adjustments()):
        raise _build_other_assignment_error(gradebook, "overrides and comments", previous_names)


def _build_other_assignment_error(
    gradebook: Gradebook, content: str, challenge_names: Collection[str]
) -> InputError:
    return InputError(
        f"{gradebook.database.location} holds the {content} of another assignment "
        f"({', '.join(challenge_names)}). Use a separate --out for each assignment, or --course."
    )


def _has_scores(gradebook: Gradebook, challenge_names: Collection[str]) -> bool:
    """False after a run with the wrong challenge, which must be correctable."""
    return bool(gradebook.get_adjustments()) or any(
        record.result.score and record.result.challenge in challenge_names
        for record in gradebook.get_current_results(summary=True).values()
    )


def _is_other_assignment(previous_names: Collection[str], names: Collection[str]) -> bool:
    return bool(previous_names) and set(previous_names).isdisjoint(names)


def _get_assignment_challenges(gradebook: Gradebook) -> list[str]:
    if names := gradebook.get_setting(_CHALLENGES_SETTING, list[str], []):
        return names
    # A gradebook without the setting names its challenges only in its last run or its attempts.
    return list(get_last_run(gradebook).challenges) or sorted(
        {
            name
            for attempt in gradebook.get_attempts()
            if attempt.learner != PRACTICE_ACCOUNT.id
            for name in attempt.challenges
        }
    )


def _merge_site_edits(gradebook: Gradebook, file_policy: Policy) -> tuple[Policy, list[str]]:
    stored_policy = gradebook.get_policy()
    base = gradebook.get_setting(_POLICY_FILE_SETTING, Policy, None)
    if base is None:
        # `judge grade` of format 1 stored its file's policy without this setting.
        is_from_file = not has_site_data(gradebook)
        worksheet_keys = gradebook.get_setting(WORKSHEET_EXTENSIONS_SETTING, dict[str, str], {})
        file_extensions = {
            key: text for key, text in stored_policy.extensions.items() if key not in worksheet_keys
        }
        base = replace(stored_policy, extensions=file_extensions) if is_from_file else Policy()
    policy, conflicts = merge_documents(base, file_policy, stored_policy)
    notes = [conflict.format_note("the policy file") for conflict in conflicts]
    if file_policy == Policy() and replace(policy, extensions={}, timezone=None) != Policy():
        notes = ["The empty policy file clears the settings made on the site, except extensions."]
        policy = Policy(extensions=policy.extensions)
    if policy.extensions and not (policy.timezone or policy.deadline):
        policy = replace(policy, timezone=stored_policy.timezone or "UTC")
    try:
        ResolvedPolicy(policy)
    except PolicyError as error:
        raise InputError(
            f"The policy file is valid alone, but not with the changes made on the site:\n{error}\n"
            "Set that key in the file, or undo the change to the file."
        ) from None
    return policy, notes
