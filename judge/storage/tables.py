"""The current schema. Every change to it needs a migration: see docs/database.md."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from judge.storage.columns import IsoTime, UserText, UtcTime

SCHEMA_REVISION = "0003"  # the latest file in migrations/versions
VERSION_TABLE = "judge_schema_version"

# SQLite's batch migrations can alter only named constraints.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def _define_column(name: str, column_type: Any, **options: Any) -> Column[Any]:
    return Column(name, column_type, **{"nullable": False, **options})


def _define_id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _define_position() -> Column[int]:
    """The last primary key column of a table that holds an ordered list."""
    return Column("position", Integer, primary_key=True)


def _define_reference(name: str, target: Column[Any], **options: Any) -> Column[Any]:
    return Column(name, target.type, ForeignKey(target), **{"nullable": False, **options})


course = Table(  # one row
    "course",
    metadata,
    _define_id(),
    _define_column("revision", BigInteger),
)
course_settings = Table(
    "course_settings",
    metadata,
    _define_column("name", UserText, primary_key=True),
    _define_column("body", Text),  # JSON
)

users = Table(
    "users",
    metadata,
    _define_id(),
    _define_column("identifier", UserText),  # a learner id, a group id or a staff name
    _define_column("type", Text),  # `Account.role`
    # 0 for the identifier's current holder. A former holder has its own `id` here.
    _define_column("retired_id", Integer),
    UniqueConstraint("identifier", "type", "retired_id"),
)
enrollments = Table(
    "enrollments",
    metadata,
    _define_reference("user_id", users.c.id, primary_key=True),
    _define_column("position", Integer),
    _define_column("role", Text),
    _define_column("name", UserText),
    _define_column("email", UserText),
    _define_column("group_name", UserText),
)
enrollment_aliases = Table(
    "enrollment_aliases",
    metadata,
    _define_reference("user_id", enrollments.c.user_id, primary_key=True),
    _define_position(),
    _define_column("alias", UserText),
)
enrollment_sections = Table(
    "enrollment_sections",
    metadata,
    _define_reference("user_id", enrollments.c.user_id, primary_key=True),
    _define_position(),
    _define_column("section", UserText),
)

accounts = Table(  # the users who were ever issued a link
    "accounts",
    metadata,
    _define_reference("user_id", users.c.id, primary_key=True),
    _define_column("is_revoked", Boolean),
    _define_column("signed_in", UtcTime, nullable=True),
)
links = Table(
    "links",
    metadata,
    _define_column("digest", LargeBinary, primary_key=True),
    _define_reference("user_id", users.c.id, index=True),
)
sessions = Table(
    "sessions",
    metadata,
    _define_column("digest", LargeBinary, primary_key=True),
    _define_reference("user_id", users.c.id, index=True),
    _define_column("expires", Double, index=True),  # Unix time
)
api_tokens = Table(
    "api_tokens",
    metadata,
    _define_column("digest", LargeBinary, primary_key=True),
    _define_reference("user_id", users.c.id, unique=True),
    _define_column("issued", UtcTime),
)

assignments = Table(
    "assignments",
    metadata,
    _define_id(),
    _define_column("name", UserText, unique=True),
)
assignment_settings = Table(
    "assignment_settings",
    metadata,
    _define_reference("assignment_id", assignments.c.id, primary_key=True),
    _define_column("name", UserText, primary_key=True),
    _define_column("body", Text),  # JSON
)
extensions = Table(
    "extensions",
    metadata,
    _define_reference("assignment_id", assignments.c.id, primary_key=True),
    _define_position(),
    _define_column("learner_key", UserText),  # an id, email address, name or group
    _define_column("deadline", UserText),  # a time or a duration, as in a policy file
)
exam_starts = Table(
    "exam_starts",
    metadata,
    _define_reference("assignment_id", assignments.c.id, primary_key=True),
    _define_reference("user_id", users.c.id, primary_key=True),
    _define_column("time", UtcTime),
)
overrides = Table(
    "overrides",
    metadata,
    _define_id(),
    _define_reference("assignment_id", assignments.c.id, index=True),
    _define_reference("user_id", users.c.id, index=True),
    _define_column("challenge", UserText),
    _define_column("points", Double, nullable=True),
    _define_column("reason", UserText),
    _define_column("author", UserText),
    _define_column("time", UtcTime),
)
comments = Table(
    "comments",
    metadata,
    _define_id(),
    _define_reference("assignment_id", assignments.c.id, index=True),
    _define_reference("user_id", users.c.id, index=True),
    _define_column("challenge", UserText),
    _define_column("text", UserText),
    _define_column("reason", UserText),
    _define_column("author", UserText),
    _define_column("time", UtcTime),
)
drafts = Table(
    "drafts",
    metadata,
    _define_reference("assignment_id", assignments.c.id, primary_key=True),
    _define_reference("user_id", users.c.id, primary_key=True),
    _define_column("challenge", UserText, primary_key=True),
    _define_column("code", UserText),
)
sections_read = Table(
    "sections_read",
    metadata,
    _define_reference("assignment_id", assignments.c.id, primary_key=True),
    _define_reference("user_id", users.c.id, primary_key=True),
    _define_column("challenge", UserText, primary_key=True),
    _define_column("section", Integer, primary_key=True),
)

submitters = Table(  # a user, as one assignment's downloads describe them
    "submitters",
    metadata,
    _define_id(),
    _define_reference("assignment_id", assignments.c.id),
    _define_reference("user_id", users.c.id),
    _define_column("layout", Text),
    _define_column("name", UserText),
    _define_column("email", UserText),
    _define_column("group_name", UserText),
    UniqueConstraint("assignment_id", "user_id"),
)
submitter_aliases = Table(
    "submitter_aliases",
    metadata,
    _define_reference("submitter_id", submitters.c.id, primary_key=True),
    _define_position(),
    _define_column("alias", UserText),
    _define_column("is_name", Boolean),  # an earlier name, not an id
)
attempts = Table(
    "attempts",
    metadata,
    _define_column("id", Integer, primary_key=True, autoincrement=False),
    _define_reference("submitter_id", submitters.c.id, index=True),
    _define_column("digest", Text),  # of the files
    _define_column("submitted", IsoTime, nullable=True),
    _define_column("stored", UtcTime),
    _define_column("is_flagged_late", Boolean),
    _define_column("is_damaged", Boolean),
)
attempt_challenges = Table(
    "attempt_challenges",
    metadata,
    _define_reference("attempt_id", attempts.c.id, primary_key=True),
    _define_position(),
    _define_column("challenge", UserText),
)
attempt_prefixes = Table(
    "attempt_prefixes",
    metadata,
    _define_reference("attempt_id", attempts.c.id, primary_key=True),
    _define_position(),
    _define_column("path", UserText),
    _define_column("prefix", UserText),
)
attempt_notes = Table(
    "attempt_notes",
    metadata,
    _define_reference("attempt_id", attempts.c.id, primary_key=True),
    _define_position(),
    _define_column("note", UserText),
)
attempt_sources = Table(  # the attempt that a directory or archive held when last imported
    "attempt_sources",
    metadata,
    _define_reference("submitter_id", submitters.c.id, primary_key=True),
    _define_column("source", UserText, primary_key=True),
    _define_reference("attempt_id", attempts.c.id),
)
files = Table(
    "files",
    metadata,
    _define_reference("attempt_id", attempts.c.id, primary_key=True),
    _define_position(),
    _define_column("path", UserText),
    _define_column("content", LargeBinary),
)

outcomes = Table(  # a Result without its learner, shared by all who have the same one
    "outcomes",
    metadata,
    _define_column("digest", Text, primary_key=True),
    _define_column("status", Text),
    _define_column("score", Double, nullable=True),
    _define_column("max_score", Double),
    _define_column("file", UserText),
    _define_column("is_body_required", Boolean),  # to compute a grade
    _define_column("body", Text),  # JSON; last, so that SQLite reads the other columns without it
)
version_sets = Table(
    "version_sets",
    metadata,
    _define_column("digest", Text, primary_key=True),
    _define_column("body", Text),  # JSON of Versions
)
results = Table(
    "results",
    metadata,
    _define_id(),
    _define_reference("attempt_id", attempts.c.id, index=True),
    _define_column("challenge", UserText),
    _define_column("cache_key", Text, index=True),
    _define_column("is_reusable", Boolean),
    _define_column("is_current", Boolean),  # the latest for its attempt and challenge
    _define_column("time", UtcTime),
    _define_reference("outcome_digest", outcomes.c.digest),
    _define_reference("versions_digest", version_sets.c.digest),
)
changes = Table(
    "changes",
    metadata,
    _define_id(),
    _define_reference("assignment_id", assignments.c.id),
    _define_column("type", Text),
    _define_reference("attempt_id", attempts.c.id, nullable=True),
    UniqueConstraint("assignment_id", "id"),  # an index for an assignment's last change
)
rubrics = Table(
    "rubrics",
    metadata,
    _define_id(),
    _define_reference("assignment_id", assignments.c.id),
    _define_column("challenge", UserText),
    _define_column("question", UserText),  # empty: partial credit on the automatic score
    _define_column("starts_at_maximum", Boolean),
    UniqueConstraint("assignment_id", "challenge", "question"),
)
rubric_entries = Table(
    "rubric_entries",
    metadata,
    _define_id(),
    _define_reference("rubric_id", rubrics.c.id, index=True),
    _define_column("text", UserText),
    _define_column("points", Double),
    _define_column("is_deleted", Boolean),
    _define_column("spec_text", UserText, nullable=True),
    _define_column("spec_points", Double, nullable=True),
)
saved_comments = Table(
    "saved_comments",
    metadata,
    _define_id(),
    _define_reference("rubric_id", rubrics.c.id, index=True),
    _define_column("text", UserText),
)
answer_grades = Table(  # every version; points are computed from the current rubric
    "answer_grades",
    metadata,
    _define_column("id", Integer, primary_key=True, autoincrement=False),
    _define_reference("attempt_id", attempts.c.id, index=True),
    _define_column("challenge", UserText),
    _define_column("question", UserText),
    _define_column("adjustment", Double, nullable=True),
    _define_column("is_confirmed", Boolean),
    _define_column("comment", UserText),
    _define_column("author", UserText),
    _define_column("time", UtcTime),
    _define_column("base_id", Integer),
    _define_column("batch", Text),
    _define_column("is_conflict", Boolean),
    _define_column("is_current", Boolean),
)
answer_grade_entries = Table(
    "answer_grade_entries",
    metadata,
    _define_reference("grade_id", answer_grades.c.id, primary_key=True),
    _define_reference("entry_id", rubric_entries.c.id, primary_key=True),
)
line_comments = Table(
    "line_comments",
    metadata,
    _define_reference("grade_id", answer_grades.c.id, primary_key=True),
    _define_position(),
    _define_column("line", Integer),
    _define_column("text", UserText),
    _define_column("code", UserText),
)
answer_leases = Table(  # the answer that each grader's session has open
    "answer_leases",
    metadata,
    _define_reference("rubric_id", rubrics.c.id, primary_key=True),
    _define_column("owner", Text, primary_key=True),
    _define_column("grader", UserText),
    _define_reference("attempt_id", attempts.c.id),
    _define_column("expires", Double),  # Unix time
)
regrade_requests = Table(
    "regrade_requests",
    metadata,
    _define_id(),
    _define_reference("attempt_id", attempts.c.id, index=True),
    _define_column("learner", UserText),  # who asked: for a group's attempt, one member
    _define_column("challenge", UserText),
    _define_column("question", UserText),
    _define_column("text", UserText),
    _define_column("time", UtcTime),
    _define_column("response", UserText),
    _define_column("responder", UserText),
    _define_column("response_time", UtcTime, nullable=True),
)
jobs = Table(  # a row exists until the attempt has a reusable result for the challenge
    "jobs",
    metadata,
    _define_reference("attempt_id", attempts.c.id, primary_key=True),
    _define_column("challenge", UserText, primary_key=True),
    _define_column("lease_owner", Text, nullable=True),
    _define_column("lease_expires", Double, nullable=True),  # Unix time
)
runs = Table(
    "runs",
    metadata,
    _define_column("token", UserText, primary_key=True),
    _define_column("expires", Double, index=True),  # Unix time
    _define_column("body", LargeBinary),
)

audit_log = Table(
    "audit_log",
    metadata,
    _define_id(),
    _define_column("time", UtcTime),
    _define_column("author", UserText),
    _define_column("action", Text),
    _define_reference("assignment_id", assignments.c.id, nullable=True, index=True),
    _define_reference("user_id", users.c.id, nullable=True, index=True),
    _define_column("detail", UserText),
)

lti_keys = Table(
    "lti_keys",
    metadata,
    _define_id(),
    _define_column("private_key", Text),  # PEM
)
lti_registrations = Table(  # invitations, and the requests that await approval
    "lti_registrations",
    metadata,
    _define_column("digest", Text, primary_key=True),  # of the secret in its URL
    _define_column("status", Text),
    _define_column("expires", Double),  # Unix time
    _define_column("configuration_url", UserText),
    _define_column("token", UserText),  # the platform's; erased when it is used
    _define_column("parent_origin", UserText),
)
lti_platforms = Table(
    "lti_platforms",
    metadata,
    _define_id(),
    _define_column("body", Text),  # JSON of Platform
    _define_column("paused_until", Double),  # Unix time; after an outage or a 429
)
lti_nonces = Table(
    "lti_nonces",
    metadata,
    _define_column("nonce", Text, primary_key=True),
    _define_column("expires", Double, index=True),  # Unix time
)
lti_contexts = Table(  # the LMS courses
    "lti_contexts",
    metadata,
    _define_id(),
    _define_reference("platform_id", lti_platforms.c.id),
    _define_column("deployment_id", UserText),
    _define_column("external_id", UserText),
    _define_column("title", UserText),
    _define_column("requester", UserText),
    _define_column("is_approved", Boolean),
    _define_column("memberships_url", UserText),
    _define_column("line_items_url", UserText),
    _define_column("line_items_scope", Text),
    _define_column("next_sync", Double),  # Unix time
    _define_column("synced", UtcTime, nullable=True),
    _define_column("error", UserText),
    UniqueConstraint("platform_id", "deployment_id", "external_id"),
)
lti_members = Table(
    "lti_members",
    metadata,
    _define_reference("context_id", lti_contexts.c.id, primary_key=True),
    _define_column("subject", UserText, primary_key=True),
    _define_column("role", Text),
    _define_column("name", UserText),
    _define_column("email", UserText),
    _define_column("sis_id", UserText),
    _define_column("is_listed", Boolean),  # by the membership service
    _define_column("launched", Double),  # Unix time
)
lti_identities = Table(  # they outlive a registration, so that a new one finds the same users
    "lti_identities",
    metadata,
    _define_column("issuer", UserText, primary_key=True),
    _define_column("subject", UserText, primary_key=True),
    _define_column("user_type", Text, primary_key=True),
    _define_reference("user_id", users.c.id, index=True),
    # As the platform last gave them. Only a change replaces an edit made on the site.
    _define_column("role", Text),
    _define_column("name", UserText),
    _define_column("email", UserText),
    _define_column("dropped_enrollment", Text, nullable=True),  # JSON, restored if they return
)
lti_line_items = Table(  # the LMS's gradebook columns
    "lti_line_items",
    metadata,
    _define_id(),
    _define_reference("context_id", lti_contexts.c.id),
    _define_column("url", UserText),
    _define_column("assignment", UserText),
    _define_column("is_listed", Boolean),  # by the line item service
    UniqueConstraint("context_id", "url"),
)
lti_scores = Table(  # the outbox: the latest score for each cell of the LMS's gradebook
    "lti_scores",
    metadata,
    _define_reference("line_item_id", lti_line_items.c.id, primary_key=True),
    _define_column("subject", UserText, primary_key=True),
    _define_column("learner", UserText),
    _define_column("points", Double, nullable=True),  # null clears the grade
    _define_column("max_points", Double),
    _define_column("timestamp", Double),  # Unix time, of the latest request; 0 before the first
    _define_column("next_attempt", Double, nullable=True, index=True),  # null once delivered
    _define_column("failure_count", Integer),
    _define_column("error", UserText),
)
