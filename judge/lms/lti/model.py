"""Platforms, members, roles and the names that the 1EdTech specifications fix."""

import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from judge.errors import InputError

LTI_VERSION = "1.3.0"
CORE_CLAIM = "https://purl.imsglobal.org/spec/lti/claim/"
DEEP_LINKING_CLAIM = "https://purl.imsglobal.org/spec/lti-dl/claim/"
SCORE_SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/score"
LINE_ITEM_SCOPE = "https://purl.imsglobal.org/spec/lti-ags/scope/lineitem"
READ_LINE_ITEM_SCOPE = f"{LINE_ITEM_SCOPE}.readonly"
MEMBERSHIP_SCOPE = "https://purl.imsglobal.org/spec/lti-nrps/scope/contextmembership.readonly"
ASSIGNMENT_PARAMETER = "assignment"  # of a link: a custom parameter, or in its URL's query
ASSIGNMENT_TAG_PREFIX = "judge:"  # of a line item's tag, followed by the assignment's name

MAX_URL_LENGTH = 2000
_CONTEXT_ROLE = "http://purl.imsglobal.org/vocab/lis/v2/membership"
# The origin becomes part of a Content-Security-Policy header.
_URL = re.compile(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?([/?][!-~]*)?", re.I | re.A)

Role = Literal["learner", "grader", "instructor"]


class LtiError(InputError):
    """A message or a response from a platform is invalid, or a launch is refused."""


class Platform(Struct, frozen=True, kw_only=True):
    """One registration of the site with an LMS."""

    id: int = 0  # set by the store
    issuer: str
    client_id: str
    authorization_url: str
    token_url: str
    jwks_url: str
    token_audience: str = ""  # default: `token_url`
    deployment_id: str = ""  # empty: any deployment, once its context is approved
    product: str = ""  # the product family code, such as "moodle" or "canvas"
    frame_origins: tuple[str, ...] = ()  # of the pages that embed the site


class Member(Struct, frozen=True):
    """A user as one launch or membership list describes them."""

    subject: str
    role: Role | None  # None: no access
    name: str = ""
    email: str = ""
    sis_id: str = ""
    is_email_verified: bool = False


class Score(Struct, frozen=True):
    points: float | None  # None clears the grade
    max_points: float


def map_roles(role_names: Iterable[str]) -> Role | None:
    """Map context roles. Institution and system roles say nothing about this course."""
    # Moodle's membership service uses the short names.
    roles = {name.removeprefix(_CONTEXT_ROLE).lstrip("#/") for name in role_names}
    # Canvas gives a teaching assistant the principal role Instructor too.
    if any(
        role.startswith(("Instructor#TeachingAssistant", "Instructor#Grader")) for role in roles
    ):
        return "grader"
    principal_roles = {role.partition("#")[0] for role in roles}
    if principal_roles & {"Instructor", "Administrator"}:
        return "instructor"
    if "TeachingAssistant" in principal_roles:
        return "grader"
    return "learner" if "Learner" in principal_roles else None


def find_origin(url: str | None) -> str | None:
    """Return None unless `url` is an absolute HTTP or HTTPS URL without credentials."""
    if not url or len(url) > MAX_URL_LENGTH or not _URL.fullmatch(url):
        return None
    try:
        parts = urlsplit(url)
        is_default_port = parts.port == {"http": 80, "https": 443}[parts.scheme]
    except ValueError:
        return None
    host = parts.netloc.rpartition(":")[0] if is_default_port else parts.netloc
    return f"{parts.scheme}://{host.lower()}"


def require_origin(url: str, label: str) -> str:
    if origin := find_origin(url):
        return origin
    raise LtiError(f"{label} must be an http or https URL, not {url[:200]!r}.")


def collect_origins(urls: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(find_origin, urls)))))


def format_name(name: str | None, given_name: str | None, family_name: str | None) -> str:
    return normalize_label(name or f"{given_name or ''} {family_name or ''}")


def normalize_label(text: str | None) -> str:
    return " ".join((text or "").split())[:200]
