"""Issue learners' sign-in links as a CSV file for a mail merge."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from judge.course.model import RosterEntry
from judge.files import write_atomically
from judge.spreadsheets import encode_csv, escape_cell
from judge.storage.accounts import Account
from judge.web.site import Site


def issue_unrevoked_links(site: Site) -> bytes:
    """Return a CSV file with an additional link for each learner who is not revoked."""
    learners = site.get_course().learners
    access_states = site.accounts.get_access_states("learner")
    revoked_ids = {learner_id for learner_id, access in access_states.items() if access.revoked}
    learner_ids = [learner_id for learner_id in learners if learner_id not in revoked_ids]
    return _issue_links(site, learners, learner_ids)


def write_new_links(site: Site, output_directory: Path) -> tuple[Path, int] | None:
    """Write links for learners who never had one to a new file that only its owner can read.

    Return the file's path and the link count, or None if there is no such learner.
    """
    learners = site.get_course().learners
    access_states = site.accounts.get_access_states("learner")
    new_learner_ids = [learner_id for learner_id in learners if learner_id not in access_states]
    if not new_learner_ids:
        return None
    filenames = itertools.chain(["links.csv"], (f"links-{n}.csv" for n in itertools.count(2)))
    candidate_paths = (output_directory / filename for filename in filenames)
    path = next(path for path in candidate_paths if not path.exists())
    with site.database.transaction():  # a failed write rolls back the issued links
        write_atomically(path, _issue_links(site, learners, new_learner_ids))
    return path, len(new_learner_ids)


def _issue_links(site: Site, learners: dict[str, RosterEntry], learner_ids: Iterable[str]) -> bytes:
    rows = [["id", "name", "email", "link"]]
    tokens = site.accounts.issue_links(Account("learner", learner_id) for learner_id in learner_ids)
    for account, token in tokens.items():
        roster_entry = learners[account.id]
        cells = map(escape_cell, (account.id, roster_entry.name, roster_entry.email))
        rows.append([*cells, site.build_link(token)])
    return encode_csv(rows)
