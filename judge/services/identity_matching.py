"""Match the claims of an OpenID Connect provider to the course's accounts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from judge.services.site_services import SiteCourse
from judge.storage.accounts import Account
from judge.storage.enrollments import EnrollmentStore


class Identity(NamedTuple):
    """Each field is empty if the provider did not vouch for it."""

    verified_address: str
    identifier: str  # the configured claim's value or, without one, `verified_address`


def read_identity(claims: Mapping[str, Any], claim_name: str | None) -> Identity:
    is_verified = claims.get("email_verified")
    address = _read_text(claims, "email") if is_verified is True or is_verified == "true" else ""
    if claim_name is None or (claim_name == "email" and is_verified is not None):
        return Identity(address, address)
    return Identity(address, _read_text(claims, claim_name))


def find_accounts(course: SiteCourse, identity: Identity, is_id_claim: bool) -> list[Account]:
    """Return every matching account. With `is_id_claim`, a learner's ids match too.

    A staff id never matches: it is a free-form label, which can be another person's user name.
    """
    learner_address = _normalize_address(identity.identifier)
    staff_addresses = set(map(_normalize_address, identity)) - {b""}
    return [
        Account("learner", learner_id)
        for learner_id, entry in course.learners.items()
        if identity.identifier
        and (
            _normalize_address(entry.email) == learner_address
            or (is_id_claim and identity.identifier in (entry.id, *entry.aliases))
        )
    ] + [
        Account("staff", record.id)
        for record in EnrollmentStore(course.definition.database).get_enrollments()
        if record.role != "learner" and _normalize_address(record.email) in staff_addresses
    ]


def _read_text(claims: Mapping[str, Any], name: str) -> str:
    value = claims.get(name)
    if isinstance(value, list) and len(value) == 1:  # as LDAP attributes are often released
        (value,) = value
    return str(value) if type(value) in (str, int) else ""


def _normalize_address(address: str) -> bytes:
    """Fold only ASCII case: Unicode folding would equate distinct addresses, such as ß and ss."""
    return address.encode(errors="backslashreplace").lower()
