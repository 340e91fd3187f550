"""Receipts: an attempt's id and a signature of its time and files, which only the site can make."""

import hashlib
import hmac
import re
from typing import NamedTuple

import msgspec

from judge.course.model import Attempt
from judge.services.site_assignments import SiteAssignment
from judge.services.site_services import SiteServices
from judge.services.site_users import SiteUser

_SIGNATURE_LENGTH = 20  # hexadecimal digits
_RECEIPT_CODE = re.compile(rf"([0-9]{{1,9}})-[0-9a-f]{{{_SIGNATURE_LENGTH}}}")


class Receipt(NamedTuple):
    code: str
    assignment: SiteAssignment
    attempt: Attempt
    learner_name: str
    file_digests: dict[str, str]  # SHA-256, by path


def build_receipt(site: SiteServices, assignment: SiteAssignment, attempt: Attempt) -> Receipt:
    files = assignment.gradebook.read_files(attempt.id)
    file_digests = {path: hashlib.sha256(files[path]).hexdigest() for path in sorted(files)}
    message = msgspec.json.encode(["receipt", attempt.id, attempt.submitted, file_digests])
    signature = hmac.new(site.accounts.secret.encode(), message, "sha256").hexdigest()
    code = f"{attempt.id}-{signature[:_SIGNATURE_LENGTH]}"
    learner_name = assignment.get_learner_name(attempt.learner)
    return Receipt(code, assignment, attempt, learner_name, file_digests)


def find_receipt(site: SiteServices, user: SiteUser, code: str) -> Receipt | None:
    """Return None unless the site issued `code` for an attempt that `user` may access."""
    match = _RECEIPT_CODE.fullmatch(code.strip().lower())
    if not match or (name := site.database.find_assignment(int(match[1]))) is None:
        return None
    assignment = site.find_assignment(site.get_course(), name)
    if not assignment or not (attempt := assignment.find_attempt(user, int(match[1]))):
        return None
    if not user.is_staff and not assignment.get_access(user.account.id).is_visible:
        return None
    receipt = build_receipt(site, assignment, attempt)
    return receipt if hmac.compare_digest(receipt.code, match[0]) else None
